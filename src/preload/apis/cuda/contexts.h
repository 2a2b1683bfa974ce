/* CUDA's contexts and devices: where a thread is, and what ends with a context. */
#pragma once

#include "preload/apis/cuda/driver.h"
#include "preload/apis/cuda/overheads.h"

struct cuda_place {
    CUcontext context;   /* NULL when the thread has none; then the rest is 0 */
    uint32_t context_id; /* for struct creation */
    CUdevice ordinal;
    uint16_t device; /* the recorder's number */
};

struct cuda_place cuda_current_place(struct call *call);
uint16_t cuda_device_number(struct call *call, CUdevice ordinal);

/* Whether the CPU may not touch managed memory while any thread's kernel runs, as on a Jetson and
 * under WSL2. */
bool cuda_guards_managed(const struct call *call, CUdevice ordinal);

/* Work goes to the current context. That matters only once there is one that is not primary. */
extern _Atomic bool cuda_has_own_contexts;
void cuda_use_context(const void *real);

/* For before a call that may make a context. */
struct measurement cuda_measure_context(struct call *call, CUdevice ordinal, bool is_primary);

void cuda_made_context(struct call *call, CUresult result, CUcontext context, CUdevice ordinal,
                       bool is_primary, struct measurement measurement);
void cuda_destroyed_context(struct call *call, CUresult result, CUcontext context);
void cuda_detached_context(struct call *call, CUresult result, CUcontext context);
void cuda_released_primary(struct call *call, CUdevice ordinal);
void cuda_reset_primary(struct call *call, CUresult result, CUdevice ordinal);
void cuda_destroyed_green_context(struct call *call, CUresult result, const void *green);
