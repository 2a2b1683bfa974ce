/* The allocator of JAX's CUDA plugin. Its functions move about in the vtable from one version to
 * the next, so they are found by name, in the plugin's file. */
#include "preload/base/elf_file.h"
#include "preload/base/modules.h"
#include "preload/pools/blocks.h"
#include "preload/pools/framework.h"
#include "preload/pools/jax_threads.h"
#include "preload/pools/vtables.h"

#include <string.h>

enum { ALLOCATE, DEALLOCATE, ALLOCATED_SIZE, FUNCTION_COUNT, MAX_HOST_ALLOCATORS = 64 };

/* Of tsl::BFCAllocator. Its other forms of AllocateRaw come to this one. */
static const char *const names[FUNCTION_COUNT] = {
    "_ZN3tsl12BFCAllocator11AllocateRawEmmRKNS_20AllocationAttributesE",
    "_ZN3tsl12BFCAllocator13DeallocateRawEPv",
    "_ZNK3tsl12BFCAllocator13AllocatedSizeEPKv",
};

static struct pool device_pool = DEVICE_POOL("JAX", API_CUDA);
static struct pool host_pool = HOST_POOL("JAX", API_CUDA);

static void *(*real_allocate)(void *allocator, size_t alignment, size_t bytes, const void *how);
static void (*real_deallocate)(void *allocator, void *block);
static size_t (*allocated_size)(const void *allocator, const void *block);

/* One class serves both memories. What an allocator takes from the driver tells which it is. */
static struct pool *pool_of(const void *allocator, bool took_host_memory) {
    static const void *_Atomic on_host[MAX_HOST_ALLOCATORS];
    for (size_t i = 0; i < MAX_HOST_ALLOCATORS; i++) {
        const void *known = on_host[i];
        if (!known && !took_host_memory)
            break;
        if (known == allocator ||
            (!known && atomic_compare_exchange_strong(&on_host[i], &known, allocator)))
            return &host_pool;
    }
    return &device_pool;
}

static void *allocate(void *allocator, size_t alignment, size_t bytes, const void *how) {
    jax_lend_stack();
    uint64_t before = record_last_serial();
    void *block = real_allocate(allocator, alignment, bytes, how);
    struct pool *pool = pool_of(allocator, record_took_host_memory_since(before));
    if (block)
        pool_block_made(pool, (uintptr_t)block, allocated_size(allocator, block), 0);
    else if (bytes)
        pool_is_exhausted(pool, bytes);
    return block;
}

static void deallocate(void *allocator, void *block) {
    pool_block_freed(&device_pool, (uintptr_t)block);
    real_deallocate(allocator, block);
}

static void *hook(void *entry) {
    const struct module *module = module_at((uintptr_t)entry);
    void *functions[FUNCTION_COUNT] = {0};
    static bool has_tried;
    if (has_tried || !module || !strstr(module_name(module->path), "cuda"))
        return entry;
    has_tried = true;
    bool is_known = elf_file_find(module, names, functions, FUNCTION_COUNT);
    real_allocate = functions[ALLOCATE];
    real_deallocate = functions[DEALLOCATE];
    allocated_size = functions[ALLOCATED_SIZE];
    bool has_taken = is_known && vtable_replace_all(real_deallocate, deallocate) &&
                     vtable_replace_all(real_allocate, allocate);
    record_pool_hook(&device_pool, has_taken);
    record_pool_hook(&host_pool, has_taken);
    return has_taken ? jax_watch_calls(entry) : entry;
}

FRAMEWORK(.package = "/jaxlib/", .entry = "GetPjrtApi", .hook_entry = hook);
