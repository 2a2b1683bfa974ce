/* The least of an OpenCL library. Built with a VOICE, it says that at each creation. */
#include "opencl_setup.h"

#include <sys/mman.h>

/* A page for each handle, which stays unique after this library is unloaded. */
cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t bytes, void *host,
                      cl_int *error) { /* NOLINT(readability-non-const-parameter) */
    (void)context, (void)flags, (void)bytes, (void)host, (void)error;
#ifdef VOICE
    puts(VOICE);
#endif
    return mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

cl_int clRetainMemObject(cl_mem buffer) {
    return buffer ? CL_SUCCESS : CL_INVALID_MEM_OBJECT;
}

cl_int clReleaseMemObject(cl_mem buffer) {
    return buffer ? CL_SUCCESS : CL_INVALID_MEM_OBJECT;
}
