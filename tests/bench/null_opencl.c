/* An OpenCL runtime that does no work. Against it, 10 ns of ours can be told from the noise of a
 * real enqueue, and ten million buffers fit in memory. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdlib.h>

static void *new_handle(cl_int *error) {
    if (error)
        *error = CL_SUCCESS;
    return malloc(1);
}

static cl_int free_handle(void *handle) {
    free(handle);
    return CL_SUCCESS;
}

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
    *platforms = new_handle(NULL);
    return CL_SUCCESS;
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room,
                      cl_device_id *devices, cl_uint *count) {
    *devices = new_handle(NULL);
    return CL_SUCCESS;
}

cl_context clCreateContext(const cl_context_properties *properties, cl_uint count,
                           const cl_device_id *devices,
                           void (*notify)(const char *, const void *, size_t, void *), void *data,
                           cl_int *error) {
    return new_handle(error);
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties properties, cl_int *error) {
    return new_handle(error);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                      cl_int *error) {
    return new_handle(error);
}

cl_int clEnqueueMarkerWithWaitList(cl_command_queue queue, cl_uint count, const cl_event *after,
                                   cl_event *event) {
    if (event)
        *event = new_handle(NULL);
    return CL_SUCCESS;
}

cl_int clReleaseMemObject(cl_mem buffer) {
    return free_handle(buffer);
}

cl_int clReleaseEvent(cl_event event) {
    return free_handle(event);
}

cl_int clFinish(cl_command_queue queue) {
    return CL_SUCCESS;
}
