/* A kernel, and a loop that keeps something in each of its rounds. */
#pragma once

#include "scenario.h"

#include <stdint.h>

enum { ROUNDS = 24, PASSES = 3 };

static const char idle_kernel[] =
    ".version 8.0\n.target sm_75\n.address_size 64\n"
    ".visible .entry idle(.param .u32 count, .param .u64 pointer, .param .align 8 .b8 rest[24])\n"
    "{ ret; }\n";

static CUcontext context;
static CUfunction kernel;
static CUstream stream;
static CUdeviceptr scratch;

/* The address goes at the far end of a structure. */
#define ARGUMENTS(address) \
    ((void *[]){&(uint32_t){1}, &(CUdeviceptr){0}, (CUdeviceptr[]){1, 2, (address)}})

static inline CUfunction load_kernel(CUmodule *module) {
    CUfunction function = NULL;
    OK(cuModuleLoadData(module, idle_kernel));
    OK(cuModuleGetFunction(&function, *module, "idle"));
    return function;
}

static inline void launch_on(CUfunction function, CUstream on, CUdeviceptr address) {
    OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, on, ARGUMENTS(address), NULL));
}

static inline void launch(CUdeviceptr address) {
    launch_on(kernel, stream, address);
}

static CUmodule kernels;

static inline void start(void) {
    context = use_device(0);
    kernel = load_kernel(&kernels);
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(cuMemAlloc(&scratch, MIB));
    /* So that nothing is settled by the use that it has at its birth. */
    for (int i = 0; i < ROUNDS; i++)
        launch(scratch);
}

static inline void finish(void) {
    OK(cuCtxSynchronize());
    OK(cuMemFree(scratch));
    OK(cuStreamDestroy(stream));
    OK(cuModuleUnload(kernels));
}
