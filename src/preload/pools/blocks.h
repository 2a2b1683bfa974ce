/* Records the blocks that a pool hands out from inside its own allocations. Record a block after
 * the real allocation, and its end before the real free. Nothing here changes errno. */
#pragma once

#include "preload/hook/bracket.h"
#include "preload/record/pools.h"

/* `title` is the name of its row in tool/known. A block may be freed through any pool of the same
 * title. */
#define DEVICE_POOL(title, gpu) POOL(title, gpu, 0, false)
#define HOST_POOL(title, gpu) POOL(title, gpu, 0, true)

/* With `blocks` of 0, the scope is chosen at the first block. */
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

/* See record_pool_segment. */
void pool_segment_made(struct pool *pool, uint64_t serial_before);
