/* As a library, uses OpenCL correctly. As a program, loads that library with RTLD_DEEPBIND. */
#define _GNU_SOURCE
#include "opencl_setup.h"

#include <dlfcn.h>

#ifdef AS_LIBRARY
/* It runs before the first look-up, at which the library would be rebound. */
__attribute__((constructor)) void work(void) {
    opencl_close(opencl_open());
}
#else
int main(int argc, char **argv) {
    void *library = dlopen(argv[argc - 1], RTLD_NOW | RTLD_DEEPBIND);
    REQUIRE(library);
    ((void (*)(void))dlsym(library, "work"))();
    return 0;
}
#endif
