// The stand-in libtorch_cpu.so. An allocator of NULL throws.
#include "empty.h"

#include "c10.h"

#include <stdexcept>

namespace {

uint64_t allocate(c10::ArrayRef<int64_t> sizes, c10::Allocator *allocator, c10::ScalarType type) {
    static char next[2];
    static int count;
    if (!allocator)
        throw std::runtime_error("no allocator");
    int64_t bytes = type == c10::ScalarType::Half ? 2 : 4;
    for (size_t i = 0; i < sizes.length; i++)
        bytes *= sizes.data[i];
    c10::reportMemoryUsageToProfiler(&next[count++], bytes, 0, 0, {1, 0});
    return (uint64_t)bytes + (uintptr_t)allocator;
}

} // namespace

at::TensorBase::~TensorBase() {
    sum = 0;
}

at::TensorBase at::detail::empty_generic(c10::ArrayRef<int64_t> sizes, c10::Allocator *allocator,
                                         c10::DispatchKeySet keys, c10::ScalarType type,
                                         std::optional<c10::MemoryFormat> format) {
    return TensorBase(allocate(sizes, allocator, type) + keys.bits +
                      (uint64_t)format.value_or(c10::MemoryFormat::Contiguous));
}

at::TensorBase at::detail::empty_strided_generic(c10::ArrayRef<int64_t> sizes,
                                                 c10::ArrayRef<int64_t> strides,
                                                 c10::Allocator *allocator,
                                                 c10::DispatchKeySet keys, c10::ScalarType type) {
    return TensorBase(allocate(sizes, allocator, type) + keys.bits + (uint64_t)strides.data[0] +
                      strides.length);
}
