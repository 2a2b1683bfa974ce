// Loads three engines, and only ever runs the first.
#include <cuda_runtime.h>

#include <cstdlib>

namespace {

constexpr size_t mebibyte = 1 << 20;

__global__ void infer(const float *weights, float *workspace) {
    workspace[threadIdx.x] = weights[threadIdx.x];
}

struct Engine {
    float *weights = nullptr, *workspace = nullptr;

    explicit Engine(size_t size) {
        if (cudaMalloc(&weights, size / 8 * mebibyte) || cudaMalloc(&workspace, size * mebibyte) ||
            cudaMemset(weights, 0, size / 8 * mebibyte))
            std::abort();
    }
    Engine(const Engine &) = delete;
    Engine &operator=(const Engine &) = delete;
    ~Engine() {
        cudaFree(weights);
        cudaFree(workspace);
    }
};

} // namespace

int main() {
    Engine detector(256);
    Engine segmenter(384);
    Engine classifier(512);
    for (int frame = 0; frame < 50000; frame++) {
        infer<<<1, 32>>>(detector.weights, detector.workspace);
        if (cudaDeviceSynchronize())
            return 1;
    }
}
