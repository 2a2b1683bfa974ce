/* Leaks of objects that own their buffers, and of one that forgets to. */
#include "opencl_setup.h"

static opencl cl;

class Buffer {
  public:
    Buffer() : handle(clCreateBuffer(cl.context, 0, 4096, nullptr, nullptr)) {
    }
    ~Buffer() {
        clReleaseMemObject(handle);
    }

  private:
    cl_mem handle;
};

struct Session {
    Buffer scratch;
};

class Careless {
  public:
    Careless() {
        handle = clCreateBuffer(cl.context, 0, 8192, nullptr, nullptr); // @careless
    }
    ~Careless() {
        handle = nullptr; // clReleaseMemObject(handle);
    }

  private:
    cl_mem handle;
};

int main() {
    cl = opencl_open();
    (void)new Session; // @session NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks)
    { Careless careless; }
    opencl_close(cl); // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks)
}
