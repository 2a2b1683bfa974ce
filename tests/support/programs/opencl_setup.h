/* What every OpenCL test program needs: a device, a context, a queue, and a way to fail loudly. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition) require((condition) != 0, #condition, __FILE__, __LINE__)
#define CL_OK(call) REQUIRE((call) == CL_SUCCESS)

static inline void require(int holds, const char *condition, const char *file, int line) {
    if (!holds) {
        fprintf(stderr, "%s:%d: failed: %s\n", file, line, condition);
        exit(99);
    }
}

struct opencl {
    cl_platform_id platform;
    cl_device_id device;
    cl_context context;
    cl_command_queue queue;
};

static inline struct opencl opencl_open(void) {
    struct opencl cl;
    CL_OK(clGetPlatformIDs(1, &cl.platform, NULL));
    CL_OK(clGetDeviceIDs(cl.platform, CL_DEVICE_TYPE_ALL, 1, &cl.device, NULL));
    cl.context = clCreateContext(NULL, 1, &cl.device, NULL, NULL, NULL);
    REQUIRE(cl.context);
    cl.queue = clCreateCommandQueue(cl.context, cl.device, 0, NULL);
    REQUIRE(cl.queue);
    return cl;
}

static inline void opencl_close(struct opencl cl) {
    CL_OK(clFinish(cl.queue));
    CL_OK(clReleaseCommandQueue(cl.queue));
    CL_OK(clReleaseContext(cl.context));
}

/* Prints `word` for the test to read, and waits for a line, or the end, of standard input. */
static inline void pause_at(const char *word) {
    char line[16];
    puts(word);
    fflush(stdout);
    if (!fgets(line, sizeof line, stdin))
        clearerr(stdin);
}
