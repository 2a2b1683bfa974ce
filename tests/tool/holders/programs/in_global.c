#include "opencl_setup.h"

static cl_mem scratch;

int main(void) {
    struct opencl cl = opencl_open();
    scratch = clCreateBuffer(cl.context, 0, 4096, NULL, NULL);
    opencl_close(cl);
    return 0;
}
