/* The least that a test of a process's life needs of a GPU, from OpenCL or, with -DWITH_CUDA, from
 * the CUDA driver. */
#pragma once

#include "opencl_setup.h"

#ifdef WITH_CUDA
#include <cuda.h>

typedef CUcontext gpu_context;
typedef CUdeviceptr gpu_block;

static inline gpu_context gpu_open(void) {
    CUcontext context = NULL;
    REQUIRE(cuInit(0) == CUDA_SUCCESS);
    const char *device = getenv("DEVICE");
    REQUIRE(cuDevicePrimaryCtxRetain(&context, device ? *device - '0' : 0) == CUDA_SUCCESS);
    REQUIRE(cuCtxSetCurrent(context) == CUDA_SUCCESS);
    return context;
}

/* Releasing the context would end its blocks, and leave nothing to report. */
static inline void gpu_close(gpu_context context) {
    (void)context;
}

/* 0 when there is no room. */
static inline gpu_block gpu_allocate(gpu_context context, size_t bytes) {
    (void)context;
    CUdeviceptr block = 0;
    return cuMemAlloc(&block, bytes) == CUDA_SUCCESS ? block : 0;
}

static inline void gpu_release(gpu_block block) {
    REQUIRE(cuMemFree(block) == CUDA_SUCCESS);
}

#else

typedef cl_context gpu_context;
typedef cl_mem gpu_block;

static inline gpu_context gpu_open(void) {
    cl_platform_id platform = NULL;
    cl_device_id device = NULL;
    CL_OK(clGetPlatformIDs(1, &platform, NULL));
    CL_OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    REQUIRE(context);
    return context;
}

static inline void gpu_close(gpu_context context) {
    CL_OK(clReleaseContext(context));
}

static inline gpu_block gpu_allocate(gpu_context context, size_t bytes) {
    return clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, NULL);
}

static inline void gpu_release(gpu_block block) {
    CL_OK(clReleaseMemObject(block));
}

#endif
