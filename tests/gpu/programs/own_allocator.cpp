// For PyTorch's CUDAPluggableAllocator.
#include <cuda_runtime_api.h>

extern "C" void *take(size_t bytes, int, cudaStream_t) {
    void *block = nullptr;
    cudaMalloc(&block, bytes);
    return block;
}

extern "C" void give_back(void *block, size_t, int, cudaStream_t) {
    cudaFree(block);
}
