/* Another preloaded tool, which wraps the same calls. With BY_HANDLE it finds the real
 * functions in the library itself, as some tracers do. */
#include "opencl_setup.h"

#include <dlfcn.h>

#ifdef BY_HANDLE
#define REAL(function) \
    ((__typeof__(&(function)))dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), #function))
#else
#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))
#endif

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t bytes, void *host,
                      cl_int *error) {
    puts("traced create");
    return REAL(clCreateBuffer)(context, flags, bytes, host, error);
}

cl_int clReleaseMemObject(cl_mem buffer) {
    puts("traced release");
    return REAL(clReleaseMemObject)(buffer);
}
