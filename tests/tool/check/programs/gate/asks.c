/* Asks for a GPU in the way that its first argument names, and passes without one, as a test suite
 * does that skips. With a second, it ends in _exit. */
#include "opencl_setup.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    cl_platform_id platform = NULL;
    cl_device_id device = NULL;
    if (strcmp(argv[1], "driver") == 0) {
        void *driver = dlopen(getenv("DRIVER"), RTLD_NOW);
        if (driver)
            dlclose(driver);
    } else if (strcmp(argv[1], "context") == 0) {
        REQUIRE(!clCreateContext(NULL, 0, NULL, NULL, NULL, NULL));
    } else if (clGetPlatformIDs(1, &platform, NULL) == CL_SUCCESS) {
        cl_device_type type =
            strcmp(argv[1], "any") == 0 ? CL_DEVICE_TYPE_ALL : CL_DEVICE_TYPE_CUSTOM;
        clGetDeviceIDs(platform, type, 1, &device, NULL);
    }
    if (argc > 2)
        _exit(0);
    return 0;
}
