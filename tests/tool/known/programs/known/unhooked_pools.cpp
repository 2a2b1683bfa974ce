// With LIBRARY, the names under which ggml and OpenCV take their pools from the driver. Without, a
// program that calls the one that its argument names, and never gives the pool back.
#include <cstring>
#include <cuda_runtime_api.h>

struct ggml_cuda_pool_leg {
    static void *alloc();
};
namespace cv::cuda {
void *setBufferPoolConfig();
}

#ifdef LIBRARY
void *ggml_cuda_pool_leg::alloc() {
    void *pool = nullptr;
    return cudaMalloc(&pool, 8 << 20) ? nullptr : pool;
}

void *cv::cuda::setBufferPoolConfig() {
    void *pool = nullptr;
    return cudaMalloc(&pool, 8 << 20) ? nullptr : pool;
}
#else
int main(int /*count*/, char **argv) {
    bool is_ggml = strcmp(argv[1], "ggml") == 0;
    void *pool = is_ggml ? ggml_cuda_pool_leg::alloc() : cv::cuda::setBufferPoolConfig(); // @missed
    return pool == nullptr ? 1 : 0;
}
#endif
