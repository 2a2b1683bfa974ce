/* Measures the device memory that the driver holds beyond what was asked for. What a context, a
 * stream, a module or a graph costs is the change in the driver's figure for the process across the
 * call that makes it. Kernel stacks and the pools' reserve are read from the driver now and then.
 */
#pragma once

#include "preload/apis/cuda/driver.h"

struct measurement {
    bool is_on;
    enum overhead overhead;
    int change;
    int64_t before;
    uint64_t tracked_before;
    CUcontext context; /* to charge; NULL for the current one */
};

/* Bracket a call that makes (`change` is 1) or destroys (-1) such an object. */
struct measurement cuda_measure_begin(struct call *call, enum overhead overhead, int change);
/* Returns by how much the driver's figure changed; 0 if that was not measured. */
int64_t cuda_measure_end(struct call *call, struct measurement measurement, CUresult result);

/* For after a call that has succeeded. In a run of quick calls it does nothing. */
void cuda_poll_overheads(struct call *call);

void cuda_forget_overheads(CUcontext context);

/* Where a pool's blocks are. */
struct pool_place {
    uint16_t memory; /* an enum memory */
    uint16_t device; /* the recorder's number; 0 when unknown */
};

void cuda_watch_pool(CUmemoryPool pool, struct pool_place place);
void cuda_forget_pool(struct call *call, CUmemoryPool pool);

/* Notes an allocation from `pool`, or from the device's if that is NULL. */
struct pool_place cuda_use_pool(struct call *call, CUmemoryPool pool, CUdevice ordinal);
