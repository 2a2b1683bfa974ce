/* The runtime's C++ overloads, and a helper of the user's that is named like the runtime's calls.
 */
#include <cuda_runtime.h>

static bool cudaAllocMapped(float **block) {
    return cudaMallocHost(block, 2048) == cudaSuccess;
}

int main() {
    float *block = nullptr;
    return cudaMalloc(&block, 1024) == cudaSuccess && cudaAllocMapped(&block) ? 0 : 1;
}
