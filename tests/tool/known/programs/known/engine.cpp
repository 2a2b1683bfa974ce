// A library whose objects each have several things of the driver's, as TensorRT's do.
#include "engine.h"

#include <cuda_runtime_api.h>
#include <thread>

namespace {

class Piece : public nvinfer1::Part {
    void *large = nullptr, *small = nullptr;
    cudaEvent_t events[3] = {};
    cudaStream_t streams[72] = {};

  public:
    explicit Piece(size_t mebibytes) {
        if (mebibytes)
            cudaMalloc(&large, mebibytes << 20);
    }
    ~Piece() override {
        cudaFree(large);
        cudaFree(small);
        for (auto *event : events)
            if (event)
                cudaEventDestroy(event);
        for (auto *stream : streams)
            if (stream)
                cudaStreamDestroy(stream);
    }
    Part *engine() override {
        cudaStream_t upload = nullptr;
        cudaStreamCreate(&upload);
        auto *made = new Piece(32);
        cudaStreamDestroy(upload);
        return made;
    }
    Part *context() override {
        auto *made = new Piece(7);
        cudaMalloc(&made->small, 1 << 20);
        for (auto &event : made->events)
            cudaEventCreate(&event);
        std::thread([made] {
            for (auto &stream : made->streams)
                cudaStreamCreate(&stream);
        }).join();
        return made;
    }
};

} // namespace

nvinfer1::Part *createInferRuntime_INTERNAL() {
    return new Piece(0);
}
