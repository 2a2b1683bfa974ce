// Shaped as TensorRT's header is: inline methods call virtual ones, so the library exports one
// name.
#pragma once

namespace nvinfer1 {

struct Part {
    virtual ~Part() = default;
    virtual Part *engine() = 0;
    virtual Part *context() = 0;

    Part *deserializeCudaEngine() {
        return engine();
    }
    Part *createExecutionContext() {
        return context();
    }
};

} // namespace nvinfer1

extern "C" nvinfer1::Part *createInferRuntime_INTERNAL();
