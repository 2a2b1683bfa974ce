// Allocators with the names of ONNX Runtime's and TensorFlow's, in shapes that we do not know.
#include <cuda.h>
#include <dlfcn.h>

#include <cstdio>
#include <initializer_list>

namespace onnxruntime {

// One function more than ours, before Free.
struct BFCArena {
    virtual ~BFCArena() = default;
    virtual int Alloc() {
        return 2;
    }
    virtual int Peek() {
        return 3;
    }
    virtual int IsStreamAware() {
        return 0;
    }
    virtual int AllocOnStream() {
        return 0;
    }
    virtual int Free() {
        return 6;
    }
    virtual int Reserve() {
        return 7;
    }
    virtual int GetStats() {
        return 8;
    }

  private:
    [[maybe_unused]] const char *name = "Cuda";
};

struct StreamAwareBFCArena : BFCArena {
    int IsStreamAware() override {
        return 4;
    }
    int AllocOnStream() override {
        return 5;
    }
};

} // namespace onnxruntime

#ifdef TENSORFLOW
namespace tensorflow {

struct GPUBFCAllocator : onnxruntime::StreamAwareBFCArena {};

} // namespace tensorflow
using Arena = tensorflow::GPUBFCAllocator;
#else
using Arena = onnxruntime::StreamAwareBFCArena;
#endif

extern "C" void GetProvider() {
}

extern "C" void work() {
    Dl_info self;
    dladdr(reinterpret_cast<void *>(work), &self);
    (void)dlsym(dlopen(self.dli_fname, RTLD_NOW), "GetProvider");
    CUcontext context = nullptr;
    CUdeviceptr segment = 0;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    cuMemAlloc(&segment, 1 << 20);
    onnxruntime::BFCArena plain;
    Arena aware;
    for (onnxruntime::BFCArena *arena : {&plain, static_cast<onnxruntime::BFCArena *>(&aware)})
        std::printf("%d%d%d ", arena->Alloc(), arena->AllocOnStream(), arena->Free());
}
