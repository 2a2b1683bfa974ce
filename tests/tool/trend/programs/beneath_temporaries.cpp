// Usage: beneath_temporaries COUNT. Each round makes that many buffers, whose handles no search can
// see, and releases them. The same call makes one more, which a local keeps.
#include "opencl_setup.h"

#include <cstdint>
#include <string>
#include <vector>

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    const int count = std::stoi(argv[1]);
    const struct opencl cl = opencl_open();
    std::vector<cl_mem> kept;
    for (int round = 0; round < 60; round++) {
        std::vector<uintptr_t> masked;
        for (int i = 0, word = 0; i <= count; i++) {
            cl_mem buffer = clCreateBuffer(cl.context, 0, 256 << 10, nullptr, nullptr);
            CL_OK(clEnqueueReadBuffer(cl.queue, buffer, CL_TRUE, 0, sizeof word, &word, 0, nullptr,
                                      nullptr));
            if (i < count)
                masked.push_back(~reinterpret_cast<uintptr_t>(buffer));
            else
                kept.push_back(buffer);
        }
        for (uintptr_t handle : masked)
            CL_OK(clReleaseMemObject(reinterpret_cast<cl_mem>(~handle)));
    }
    opencl_close(cl);
}
