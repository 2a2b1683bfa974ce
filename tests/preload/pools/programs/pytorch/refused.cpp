// A stand-in libc10_cuda.so whose driver refuses a segment. What follows is up to its caller.
#include "c10.h"

#include <cuda.h>

namespace c10 {

void reportOutOfMemoryToProfiler(int64_t bytes, size_t allocated, size_t reserved, Device device)
    __attribute__((weak));

extern "C" void new_tensor(size_t bytes, int tells_of_failure) {
    CUcontext context = nullptr;
    CUdeviceptr segment = 0;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context))
        return;
    auto size = static_cast<int64_t>(bytes);
    if (cuMemAlloc(&segment, bytes) == CUDA_SUCCESS)
        reportMemoryUsageToProfiler(reinterpret_cast<void *>(segment), size, 0, 0, {1, 0});
    else if (tells_of_failure)
        reportOutOfMemoryToProfiler(size, 0, 0, {1, 0});
}

} // namespace c10
