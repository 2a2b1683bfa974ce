// The stand-in libc10_cuda.so: a caching allocator with one segment, and blocks of one size. With
// SILENT defined it tells the profiler nothing.
#include "c10.h"

#include <cstdlib>
#include <cuda.h>
#include <vector>

namespace c10 {
namespace cuda {
namespace CUDACachingAllocator {
namespace Native {

constexpr int64_t block_bytes = 512, segment_bytes = 2 << 20;

class DeviceCachingAllocator {
  public:
    void *malloc() {
        if (!segment)
            alloc_block();
        void *block = spare.back();
        spare.pop_back();
        report(block, block_bytes);
        return block;
    }

    void free(void *block) {
        spare.push_back(block);
        report(block, -block_bytes);
    }

  private:
    void alloc_block() {
        CUcontext context = nullptr;
        if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
            cuMemAlloc(&segment, segment_bytes))
            abort();
        for (int64_t offset = segment_bytes; offset > 0; offset -= block_bytes)
            spare.push_back(reinterpret_cast<void *>(segment + offset - block_bytes));
    }

    void report(void *block __attribute__((unused)), int64_t bytes) {
        allocated += bytes;
#ifndef SILENT
        reportMemoryUsageToProfiler(block, bytes, allocated, segment_bytes, {1, 0});
#endif
    }

    CUdeviceptr segment = 0;
    size_t allocated = 0;
    std::vector<void *> spare;
};

static DeviceCachingAllocator allocator;

extern "C" void *new_tensor() {
    return allocator.malloc();
}

extern "C" void delete_tensor(void *block) {
    allocator.free(block);
}

extern "C" void new_cpu_tensor() {
    static char block[64];
    reportMemoryUsageToProfiler(block, sizeof block, sizeof block, 0, {0, -1});
}

} // namespace Native
} // namespace CUDACachingAllocator
} // namespace cuda
} // namespace c10
