// CUDA stores a new block in its variable before the search looks. Usage: out_parameters CASE
// NOLINTBEGIN: the faults are meant
#define WITH_CUDA
#include "any_gpu.h"

#include <memory>
#include <string>
#include <vector>

static void allocate(CUdeviceptr *block) {
    gpu_release(gpu_allocate(nullptr, 16));
    REQUIRE(cuMemAlloc(block, 1 << 20) == CUDA_SUCCESS);
}

struct Filter {
    CUdeviceptr output = 0;
    void resize() {
        allocate(&output);
    }
};

static void one_frame() {
    Filter filter;
    filter.resize();
}

std::vector<CUdeviceptr> outputs;

int main(int, char **argv) {
    std::string name = argv[1];
    gpu_open();
    auto filter = std::make_shared<Filter>();
    for (int i = 0; i < 40; i++) {
        if (name == "lasting")
            filter->resize();
        else if (name == "new_each_time")
            one_frame();
        else
            allocate(&outputs.emplace_back());
    }
}
// NOLINTEND
