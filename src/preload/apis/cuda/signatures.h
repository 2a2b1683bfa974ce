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

/* Kept in the ledger as a string, up to its last size. Kernels have few distinct ones. */
struct signature {
    uint16_t count;                  /* or UNKNOWN_PARAMETERS */
    uint16_t sizes[MOST_PARAMETERS]; /* one that is too small for an address may be given as 0 */
};

/* For before the launch, during which it is fetched; NULL if it is not known yet. */
const struct signature *cuda_known_signature(CUfunction function);

/* For a launch that the driver has accepted. It makes no call that a stream capture forbids. */
const struct signature *cuda_signature(const void *real, const cuda_launch *launch);

/* For before any code is unloaded: the address of a function may then be given to another. */
void cuda_forget_functions(void);
