/* The sizes of a kernel's parameters, without which a launch's arguments cannot be read. */
#pragma once

#include "preload/apis/cuda/driver.h"

/* The first form of a kernel node, which is what every launch has. */
#if CUDA_VERSION >= 12000
typedef struct CUDA_KERNEL_NODE_PARAMS_st cuda_launch;
#else
typedef CUDA_KERNEL_NODE_PARAMS cuda_launch;
#endif

enum { MOST_PARAMETERS = 512, UNKNOWN_PARAMETERS = UINT16_MAX };

/* One that is too long to pack is kept in the ledger as a string, up to its last size. */
struct signature {
    uint16_t count;                  /* or UNKNOWN_PARAMETERS */
    uint16_t sizes[MOST_PARAMETERS]; /* one that is too small for an address may be given as 0 */
};

/* For before the launch, which then hides the wait. */
void cuda_prefetch_signature(CUfunction function);

typedef void argument_reader(const void *bytes, size_t size, void *context);

/* Passes on each of `kernelParams` that could hold an address, and returns whether their sizes
 * could be told. For a launch that the driver has accepted. It makes no call that a capture
 * forbids. */
bool cuda_read_parameters(const void *real, const cuda_launch *launch, argument_reader *read,
                          void *context);

/* For before any code is unloaded: the address of a function may then be given to another. */
void cuda_forget_functions(void);
