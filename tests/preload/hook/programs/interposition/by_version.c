/* Makes its context by ordinary calls, and leaks a buffer through a function that it looks up in
 * the way that its argument names. It is built as a program, or as a library for one. */
#define _GNU_SOURCE
#include "opencl_setup.h"

#include <dlfcn.h>
#include <string.h>

int leak_by(const char *way);

int leak_by(const char *way) {
    struct opencl cl = opencl_open();
    void *handle = strstr(way, "next")      ? RTLD_NEXT
                   : strstr(way, "default") ? RTLD_DEFAULT
                                            : dlopen("libOpenCL.so.1", RTLD_NOW);
    REQUIRE(!dlvsym(handle, "clCreateBuffer", "OPENCL_0.1") && dlerror());
    __typeof__(&clCreateBuffer) create = strstr(way, "dlsym")
                                             ? dlsym(handle, "clCreateBuffer")
                                             : dlvsym(handle, "clCreateBuffer", "OPENCL_1.0");
    REQUIRE(create && !dlerror());
    REQUIRE(create(cl.context, 0, 4096, NULL, NULL)); /* @leak */
    opencl_close(cl);
    return 0;
}

#ifndef AS_LIBRARY
int main(int argc, char **argv) {
    return leak_by(argv[1]);
}
#endif
