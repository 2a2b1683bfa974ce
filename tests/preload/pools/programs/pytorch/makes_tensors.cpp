// Makes a tensor in each way, and prints what comes back.
#include "any_gpu.h"
#include "empty.h"

#include <stdexcept>

int main() {
    const int64_t sizes[] = {8, 64, 4000};
    const int64_t strides[] = {300, 20, 1};
    auto *allocator = reinterpret_cast<c10::Allocator *>(uintptr_t{1000});
    const c10::DispatchKeySet cuda = {2};
    gpu_context context = gpu_open();
    gpu_block segment = gpu_allocate(context, 1 << 20);
    try {
        at::detail::empty_generic({sizes, 3}, nullptr, cuda, c10::ScalarType::Float, {});
    } catch (const std::runtime_error &error) {
        puts(error.what());
    }
    at::TensorBase plain = at::detail::empty_generic(
        {sizes, 3}, allocator, cuda, c10::ScalarType::Float, c10::MemoryFormat::ChannelsLast);
    at::TensorBase strided = at::detail::empty_strided_generic(
        {sizes + 1, 2}, {strides, 2}, allocator, cuda, c10::ScalarType::Half);
    printf("%lu %lu\n", plain.sum, strided.sum);
    gpu_release(segment);
    gpu_close(context);
}
