// Leaks through a template, from a constructor, a lambda and an unnamed namespace.
#include "opencl_setup.h"

static opencl cl;

template <class Item> void upload(size_t count) {
    REQUIRE(clCreateBuffer(cl.context, CL_MEM_READ_WRITE, count * sizeof(Item), nullptr, nullptr));
}

struct Model {
    explicit Model(size_t weights) {
        upload<float>(weights);
    }
};

namespace {
void warm_up() {
    upload<char>(16);
}
} // namespace

int main() {
    cl = opencl_open();
    Model model(1000);
    auto load_labels = [] { upload<int>(10); };
    load_labels();
    warm_up();
    opencl_close(cl);
}
