// Leaks one retained buffer while exceptions fly, from a thread with the smallest stack there is.
#include "opencl_setup.h"

#include <climits>
#include <pthread.h>
#include <stdexcept>

namespace {

class Buffer {
    cl_mem handle = clCreateBuffer(nullptr, 0, 64, nullptr, nullptr);

  public:
    ~Buffer() {
        clReleaseMemObject(handle);
    }
};

void *leak(void *unused) {
    cl_mem buffer = clCreateBuffer(nullptr, 0, 500, nullptr, nullptr); // @leak
    clRetainMemObject(buffer);
    clReleaseMemObject(buffer);
    return unused;
}

} // namespace

int main() {
    pthread_attr_t small;
    pthread_t thread;
    pthread_attr_init(&small);
    REQUIRE(pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN) == 0);
    REQUIRE(pthread_create(&thread, &small, leak, nullptr) == 0);
    pthread_join(thread, nullptr);
    for (int i = 0; i < 3; i++) {
        try {
            Buffer buffer; // @scoped
            throw std::runtime_error("caught");
        } catch (const std::runtime_error &error) {
            puts(error.what());
        }
    }
    return 3;
}
