#include "preload/pools/blocks.h"

#include <string.h>

/* One pool may lie in a block of another, at the same address, so each title gets a scope. Any
 * beyond their number share the last. */
COLD static enum scope take_scope(struct pool *pool) {
    static const char *_Atomic titles[SCOPE_LAST_POOL_BLOCK - SCOPE_POOL_BLOCK];
    enum scope scope = SCOPE_POOL_BLOCK;
    for (; scope < SCOPE_LAST_POOL_BLOCK; scope++) {
        const char *holder = NULL;
        if (atomic_compare_exchange_strong(&titles[scope - SCOPE_POOL_BLOCK], &holder,
                                           pool->api.name) ||
            strcmp(holder, pool->api.name) == 0)
            break;
    }
    __atomic_store_n(&pool->scope, scope, __ATOMIC_RELAXED);
    return scope;
}

static enum scope scope_of(struct pool *pool) {
    enum scope scope = __atomic_load_n(&pool->scope, __ATOMIC_RELAXED);
    return scope ? scope : take_scope(pool);
}

HOT void pool_block_made(struct pool *pool, uint64_t block, uint64_t bytes, uint16_t device) {
    if (!block)
        return;
    struct call call;
    call_begin(&call, &pool->api, 0);
    enum scope scope = scope_of(pool);
    uint64_t buffer = api_traits[pool->api.gpu_api].has_buffer_handles ? block : 0;
    uint8_t flags =
        (pool->is_on_host ? SITE_ON_HOST : 0) | (scope == SCOPE_OWN_BLOCK ? SITE_OWN_POOL : 0);
    record_create(&call, &(struct creation){.key = {block, scope},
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
    record_release_block(&call, (struct key){block, scope_of(pool)});
    call_end(&call);
}

void pool_is_exhausted(struct pool *pool, uint64_t bytes_wanted) {
    struct call call;
    call_begin(&call, &pool->api, 0);
    record_pool_failure(&call, bytes_wanted);
    call_end(&call);
}

void pool_segment_made(struct pool *pool, uint64_t serial_before) {
    if (serial_before == record_last_serial())
        return;
    struct call call;
    call_begin(&call, &pool->api, 0);
    record_pool_segment(&call, pool, serial_before);
    call_end(&call);
}
