/* Records the blocks that a pool hands out from inside its own allocations. */
#pragma once

#include "preload/hook/bracket.h"

/* A null block is ignored. `device` is as in struct creation. */
void pool_block_made(struct api *api, struct key block, uint64_t bytes, uint16_t device);
void pool_block_freed(struct api *api, struct key block);
