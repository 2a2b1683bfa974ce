/* The GPU APIs. All that differs between them outside their own folder of wrappers is in this
 * table, so other code asks a row, and never which API it is. */
#pragma once

#include "shared/kinds.h"

#include <stdbool.h>

/* X(constant, public name) */
#define GPU_APIS(X) \
    X(CUDA, "cuda") \
    X(OPENCL, "opencl")

#define AS_API(constant, name) API_##constant,
enum gpu_api { GPU_APIS(AS_API) API_COUNT };

struct api_traits {
    const char *title;
    const char *library_prefix; /* of the file that programs call into */
    const char *library_file;   /* as a program that opens it spells it */
    enum kind work_needs;       /* no device works once the last of these has gone */
    unsigned page_bytes;        /* what device blocks are rounded up to; 0 when unknown */
    bool is_nvidia_only;
    bool is_slow_to_exit;
    bool has_runtime_layer;  /* the user may have called a runtime that called this API */
    bool maps_device_memory; /* a mapping places device memory, and is no view for the host */
    bool commands_make_events;
    bool has_buffer_handles; /* a buffer, and so a pool's block, has a handle and no address */
};

static const struct api_traits api_traits[API_COUNT] = {
    [API_CUDA] = {.title = "CUDA",
                  .library_prefix = "libcuda.so",
                  .library_file = "libcuda.so",
                  .work_needs = KIND_CONTEXT,
                  .page_bytes = 2 << 20,
                  .is_nvidia_only = true,
                  .is_slow_to_exit = true,
                  .has_runtime_layer = true,
                  .maps_device_memory = true},
    [API_OPENCL] = {.title = "OpenCL",
                    .library_prefix = "libOpenCL",
                    .library_file = "libOpenCL.so",
                    .work_needs = KIND_QUEUE,
                    .commands_make_events = true,
                    .has_buffer_handles = true},
};
