// A library whose objects each have several things of the driver's, as TensorRT's do.
#include "engine.h"

#include <cuda_runtime_api.h>

namespace {

struct Piece : nvinfer1::Part {
    void *large = nullptr, *small = nullptr;
    cudaEvent_t events[3] = {};

    explicit Piece(size_t mebibytes) {
        if (!mebibytes)
            return;
        cudaMalloc(&large, mebibytes << 20);
        cudaMalloc(&small, 1 << 20);
        for (auto &event : events)
            cudaEventCreate(&event);
    }
    ~Piece() override {
        cudaFree(large);
        cudaFree(small);
        for (auto *event : events)
            cudaEventDestroy(event);
    }
    Part *engine() override {
        return new Piece(31);
    }
    Part *context() override {
        return new Piece(7);
    }
};

} // namespace

nvinfer1::Part *createInferRuntime_INTERNAL() {
    return new Piece(0);
}
