#include "preload/pools/blocks.h"

static struct key key_of(const void *block) {
    return (struct key){.handle = (uintptr_t)block, .scope = SCOPE_POOL_BLOCK};
}

void pool_block_made(struct api *api, const void *block, uint64_t bytes, uint16_t device) {
    if (!block)
        return;
    struct call call;
    call_begin(&call, api, 0);
    record_create(&call, &(struct creation){.key = key_of(block),
                                            .kind = KIND_POOL_BLOCK,
                                            .memory = MEMORY_POOLED,
                                            .bytes = bytes,
                                            .device = device});
    call_end(&call);
}

void pool_block_freed(struct api *api, const void *block) {
    if (!block || !recorder_is_started())
        return;
    struct call call;
    call_begin(&call, api, (uintptr_t)block);
    record_release(&call, key_of(block));
    call_end(&call);
}
