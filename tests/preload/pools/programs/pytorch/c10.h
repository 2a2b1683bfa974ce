// A stand-in for the part of PyTorch that tells its profiler of each block. The names and types are
// PyTorch's, so that the compiler gives the same symbol and the same calling convention.
#pragma once

#include <cstddef>
#include <cstdint>

namespace c10 {

struct Device {
    int8_t type; // 0 for the CPU, 1 for CUDA
    int8_t index;
};

void reportMemoryUsageToProfiler(void *block, int64_t bytes, size_t allocated, size_t reserved,
                                 Device device);

} // namespace c10
