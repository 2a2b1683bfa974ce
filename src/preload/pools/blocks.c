#include "preload/pools/blocks.h"

void pool_block_made(struct api *api, struct key block, uint64_t bytes, uint16_t device) {
    if (!block.handle)
        return;
    struct call call;
    call_begin(&call, api, 0);
    record_create(&call, &(struct creation){.key = block,
                                            .kind = KIND_POOL_BLOCK,
                                            .memory = MEMORY_POOLED,
                                            .bytes = bytes,
                                            .device = device});
    call_end(&call);
}

void pool_block_freed(struct api *api, struct key block) {
    if (!block.handle || !recorder_is_started())
        return;
    struct call call;
    call_begin(&call, api, block.handle);
    record_release(&call, block);
    call_end(&call);
}
