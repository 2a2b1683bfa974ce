/* A little signal processing in OpenCL. */
#pragma once

#include "opencl_setup.h"
#include "pace.h"

static struct opencl gpu;
static cl_program program;
static cl_kernel add_kernel;

static inline void signals_open(void) {
    const char *source = "kernel void add(global float *to, global const float *from) {"
                         "    to[get_global_id(0)] += from[get_global_id(0)];"
                         "}";
    gpu = opencl_open();
    program = clCreateProgramWithSource(gpu.context, 1, &source, NULL, NULL);
    CL_OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    add_kernel = clCreateKernel(program, "add", NULL);
}

static inline void signals_close(void) {
    CL_OK(clReleaseKernel(add_kernel));
    CL_OK(clReleaseProgram(program));
    opencl_close(gpu);
}

static inline cl_mem new_signal(size_t bytes) {
    return clCreateBuffer(gpu.context, CL_MEM_READ_WRITE, bytes, NULL, NULL);
}

static inline void add_with_event(cl_mem to, cl_mem from, cl_event *event) {
    size_t items = 256;
    CL_OK(clSetKernelArg(add_kernel, 0, sizeof(cl_mem), &to));
    CL_OK(clSetKernelArg(add_kernel, 1, sizeof(cl_mem), &from));
    CL_OK(clEnqueueNDRangeKernel(gpu.queue, add_kernel, 1, NULL, &items, NULL, 0, NULL, event));
    CL_OK(clFinish(gpu.queue));
}

static inline void add(cl_mem to, cl_mem from) {
    add_with_event(to, from, NULL);
}

static inline cl_mem capture(size_t bytes) {
    cl_mem signal = new_signal(bytes);
    add(signal, signal);
    pace();
    return signal;
}

static inline void release_all(cl_mem *signals, int count) {
    for (int i = 0; i < count; i++)
        CL_OK(clReleaseMemObject(signals[i]));
}
