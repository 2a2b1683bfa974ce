/* What copies and fills use. Each function runs after a real call that succeeded, and makes no call
 * that a stream capture forbids. An address of 0 stands for none, as for an array. */
#pragma once

#include "preload/apis/cuda/driver.h"

/* `source` says what `from` is. A copy out of the device is work. One from the host may be filling
 * a new block, and may be a table of addresses. */
void cuda_copied(const void *real, CUstream stream, CUdeviceptr to, CUdeviceptr from, size_t bytes,
                 CUmemorytype source);

/* For the 2D and 3D forms, which have these members in common. */
#define CUDA_END(copy, side)                                                             \
    ((copy)->side##MemoryType == CU_MEMORYTYPE_HOST    ? (CUdeviceptr)(copy)->side##Host \
     : (copy)->side##MemoryType == CU_MEMORYTYPE_ARRAY ? 0                               \
                                                       : (copy)->side##Device)

void cuda_filled(const void *real, CUstream stream, CUdeviceptr address);
void cuda_copied_batch(const void *real, CUstream stream, const CUdeviceptr *to,
                       const CUdeviceptr *from, const size_t *bytes, size_t count);

/* A list of operations, in which any word may be an address. */
void cuda_ran_list(const void *real, CUstream stream, const void *list, size_t size);
