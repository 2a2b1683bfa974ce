/* A little of everything that the recorder needs memory for. It leaks 12 buffers of 100 bytes. */
#include "opencl_setup.h"

#include <dlfcn.h>

int main(void) {
    __typeof__(&clCreateBuffer) looked_up = dlsym(RTLD_DEFAULT, "clCreateBuffer");
    cl_mem large = clCreateBuffer(NULL, 0, 1 << 20, NULL, NULL);
    CL_OK(clRetainMemObject(large));
    CL_OK(clReleaseMemObject(large));
    CL_OK(clReleaseMemObject(large));
    for (int i = 0; i < 12; i++)
        REQUIRE(looked_up(NULL, 0, 100, NULL, NULL));
    puts("done");
    return 7;
}
