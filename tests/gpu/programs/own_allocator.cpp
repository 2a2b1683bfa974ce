// For PyTorch's CUDAPluggableAllocator.
#include <cuda_runtime_api.h>

extern "C" void *take(size_t bytes, int /*device*/, cudaStream_t /*stream*/) {
    void *block = nullptr;
    cudaMalloc(&block, bytes);
    return block;
}

extern "C" void give_back(void *block, size_t /*bytes*/, int /*device*/, cudaStream_t /*stream*/) {
    cudaFree(block);
}
