/* A library that brings its own CUDA runtime, as a Python extension does. */
#include <cuda_runtime_api.h>

void *plugin_allocate(size_t bytes) {
    void *block = NULL;
    return cudaMalloc(&block, bytes) == cudaSuccess ? block : NULL; // @plugin
}
