/* A stand-in for what PoCL cannot show: pipes, extensions that are found by look-up, and releases
 * of dead handles, which a real runtime may crash on. It is not behind an ICD loader. */
#include "opencl_setup.h"

#include <CL/cl_gl.h>
#include <string.h>

enum { SLOTS = 64 };

static struct slot {
    int references;
    size_t bytes;
} slots[SLOTS];

static void *make(size_t bytes) {
    struct slot *slot = slots;
    while (slot->references)
        slot++;
    *slot = (struct slot){1, bytes};
    return slot;
}

static cl_int release(void *handle) {
    struct slot *slot = handle;
    if (!slot->references && getenv("CRASH_ON_DEAD_HANDLE"))
        _Exit(11);
    if (!slot->references)
        return CL_INVALID_MEM_OBJECT;
    slot->references--;
    return CL_SUCCESS;
}

/* These have the API's signatures, and use few of their parameters. */
/* NOLINTBEGIN(clang-diagnostic-unused-parameter,readability-non-const-parameter)
 */

cl_mem clCreateBuffer(cl_context in, cl_mem_flags flags, size_t bytes, void *host, cl_int *error) {
    return make(bytes);
}

cl_mem clCreatePipe(cl_context in, cl_mem_flags flags, cl_uint size, cl_uint packets,
                    const cl_pipe_properties *properties, cl_int *error) {
    return make((size_t)size * packets);
}

cl_mem clCreateFromGLBuffer(cl_context in, cl_mem_flags flags, cl_GLuint name, cl_int *error) {
    return make(5000);
}

cl_int clGetMemObjectInfo(cl_mem object, cl_mem_info name, size_t size, void *value, size_t *got) {
    memcpy(value, &((struct slot *)object)->bytes, size);
    return CL_SUCCESS;
}

cl_int clReleaseMemObject(cl_mem object) {
    return release(object);
}

void *clSVMAlloc(cl_context in, cl_svm_mem_flags flags, size_t bytes, cl_uint alignment) {
    return make(bytes);
}

void clSVMFree(cl_context in, void *pointer) {
    release(pointer);
}

static void *allocate_on_first(cl_context in, cl_device_id device, const cl_ulong *properties,
                               size_t bytes, cl_uint alignment, cl_int *error) {
    printf("first ");
    return make(bytes);
}

static void *allocate_on_second(cl_context in, cl_device_id device, const cl_ulong *properties,
                                size_t bytes, cl_uint alignment, cl_int *error) {
    printf("second ");
    return make(bytes);
}

static cl_int free_pointer(cl_context in, void *pointer) {
    return release(pointer);
}

static void *make_semaphore(cl_context in, const cl_ulong *properties, cl_int *error) {
    return make(0);
}

static void *make_command_buffer(cl_uint count, const cl_command_queue *queues,
                                 const cl_ulong *properties, cl_int *error) {
    return make(0);
}

/* NOLINTEND(clang-diagnostic-unused-parameter,readability-non-const-parameter)
 */

void *clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *name) {
    if (strcmp(name, "clDeviceMemAllocINTEL") == 0)
        return platform ? allocate_on_second : allocate_on_first;
    if (strcmp(name, "clMemFreeINTEL") == 0)
        return free_pointer;
    if (strcmp(name, "clCreateSemaphoreWithPropertiesKHR") == 0)
        return make_semaphore;
    if (strcmp(name, "clCreateCommandBufferKHR") == 0)
        return make_command_buffer;
    if (strcmp(name, "clReleaseSemaphoreKHR") == 0 ||
        strcmp(name, "clReleaseCommandBufferKHR") == 0)
        return release;
    return NULL;
}
