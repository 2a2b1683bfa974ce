// A library with the names of PyTorch's pinned allocator, whose functions have moved. With
// NO_POINTER, the allocator has a number where its implementation was.
#include <cstdint>
#include <cstdio>
#include <cuda.h>

namespace c10 {
enum class DeviceType : int8_t { CPU, CUDA };
}

namespace at {

struct CUDACachingHostAllocatorImpl {
    virtual ~CUDACachingHostAllocatorImpl() = default;
    virtual long statistics() {
        return 7;
    }
    virtual long allocate(unsigned long bytes) {
        return static_cast<long>(bytes);
    }
    virtual void free(void * /*block*/) {
    }
};

struct HostAllocator {
    virtual ~HostAllocator() = default;
};

struct CUDACachingHostAllocator : HostAllocator {
#ifdef NO_POINTER
    uintptr_t capacity = 64;
#endif
    CUDACachingHostAllocatorImpl *implementation = new CUDACachingHostAllocatorImpl;
};

void setHostAllocator(c10::DeviceType /*type*/, HostAllocator * /*allocator*/,
                      uint8_t /*priority*/) {
}

} // namespace at

extern "C" void work() {
    static at::CUDACachingHostAllocator allocator;
    at::setHostAllocator(c10::DeviceType::CUDA, &allocator, 0);
    CUcontext context = nullptr;
    void *block = nullptr;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
        cuMemAllocHost(&block, 4096) || cuMemFreeHost(block))
        return;
    printf("%ld %ld\n", allocator.implementation->statistics(),
           allocator.implementation->allocate(64));
}
