/* Records the blocks that a pool hands out from inside its own allocations. Record a block after
 * the real allocation, and its end before the real free. Nothing here changes errno. */
#pragma once

#include "preload/hook/bracket.h"

/* The scope of each framework's blocks. */
enum {
    PYTORCH_BLOCKS = SCOPE_POOL_BLOCK,
    CUPY_BLOCKS,
    JAX_BLOCKS,
    PYOPENCL_BLOCKS,
    OPENCV_BLOCKS,
};
_Static_assert((int)OPENCV_BLOCKS == SCOPE_LAST_POOL_BLOCK, "each needs a scope");

#define POOL(title, gpu, blocks, on_host)                                          \
    {                                                                              \
        .api = {.name = (title), .gpu_api = (gpu)}, .scope = (enum scope)(blocks), \
        .is_on_host = (on_host)                                                    \
    }

/* A null block is ignored. `device` is as in struct creation. An OpenCL pool's block is a cl_mem.
 */
void pool_block_made(struct pool *pool, uint64_t block, uint64_t bytes, uint16_t device);
void pool_block_freed(struct pool *pool, uint64_t block);
void pool_is_exhausted(struct pool *pool, uint64_t bytes_wanted);
