#include "preload/pools/blocks.h"

HOT void pool_block_made(struct pool *pool, uint64_t block, uint64_t bytes, uint16_t device) {
    if (!block)
        return;
    struct call call;
    call_begin(&call, &pool->api, 0);
    uint64_t buffer = pool->api.gpu_api == API_OPENCL ? block : 0;
    uint8_t flags = (pool->is_on_host ? SITE_ON_HOST : 0) |
                    (pool->scope == SCOPE_OWN_BLOCK ? SITE_OWN_POOL : 0);
    record_create(&call, &(struct creation){.key = {block, pool->scope},
                                            .kind = KIND_POOL_BLOCK,
                                            .memory = MEMORY_POOLED,
                                            .bytes = bytes,
                                            .device = device,
                                            .beside = {buffer, SCOPE_OPENCL_OBJECT},
                                            .site_flags = flags});
    call_end(&call);
}

HOT void pool_block_freed(struct pool *pool, uint64_t block) {
    if (!block || !recorder_is_started())
        return;
    struct call call;
    call_begin(&call, &pool->api, block);
    record_release_block(&call, (struct key){block, pool->scope});
    call_end(&call);
}

void pool_is_exhausted(struct pool *pool, uint64_t bytes_wanted) {
    struct call call;
    call_begin(&call, &pool->api, 0);
    record_pool_failure(&call, bytes_wanted);
    call_end(&call);
}
