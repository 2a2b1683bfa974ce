/* The peer for OpenCL: the obvious leak detector, with glibc's backtrace, malloc and uthash. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <uthash.h>

enum { DEPTH = 64 };

struct record {
    cl_mem buffer;
    size_t size;
    void *frames[DEPTH];
    UT_hash_handle hh;
};

static struct record *records;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                      cl_int *error) {
    static __typeof__(&clCreateBuffer) real;
    if (!real)
        real = dlsym(RTLD_NEXT, "clCreateBuffer");
    cl_mem buffer = real(context, flags, size, host, error);
    struct record *record = buffer ? malloc(sizeof *record) : NULL;
    if (record) {
        record->buffer = buffer;
        record->size = size;
        backtrace(record->frames, DEPTH);
        pthread_mutex_lock(&lock);
        HASH_ADD_PTR(records, buffer, record);
        pthread_mutex_unlock(&lock);
    }
    return buffer;
}

cl_int clReleaseMemObject(cl_mem buffer) {
    static __typeof__(&clReleaseMemObject) real;
    if (!real)
        real = dlsym(RTLD_NEXT, "clReleaseMemObject");
    struct record *record;
    pthread_mutex_lock(&lock);
    HASH_FIND_PTR(records, &buffer, record);
    if (record)
        HASH_DEL(records, record);
    pthread_mutex_unlock(&lock);
    free(record);
    return real(buffer);
}
