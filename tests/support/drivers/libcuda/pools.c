/* Stream-ordered memory, and the pools that it comes from. Neither belongs to a context. */
#include "driver.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { RESERVE_STEP = 32 << 20 };

static struct object *default_pools[DEVICE_COUNT], *chosen_pools[DEVICE_COUNT];

static struct object *pool_add(CUdevice device) {
    struct object *pool = object_add(POOL, NULL, 0);
    pool->device = device;
    return pool;
}

static struct object *default_pool(CUdevice device) {
    if (!default_pools[device])
        default_pools[device] = pool_add(device);
    return default_pools[device];
}

static struct object *current_pool(CUdevice device) {
    return chosen_pools[device] ? chosen_pools[device] : default_pool(device);
}

static size_t reserve_for(size_t bytes) {
    return (bytes + RESERVE_STEP - 1) / RESERVE_STEP * RESERVE_STEP;
}

static void trim(struct object *pool, size_t kept) {
    if (kept < pool->charged)
        object_charge(pool, reserve_for(kept > pool->pool.used ? kept : pool->pool.used));
}

void pools_trim(void) {
    for (struct object *object = objects; object; object = object->hh.next)
        if (object->key.type == POOL)
            trim(object, object->pool.release_threshold);
}

/* A destroyed pool lasts until its last block is freed. */
static void pool_release(struct object *pool) {
    if (--pool->references == 0)
        object_remove(pool);
}

void pool_free(struct object *block) {
    struct object *pool = block->parent;
    pool->pool.used -= block->bytes;
    object_remove(block);
    pool_release(pool);
}

static CUresult pool_allocate(struct object *pool, CUdeviceptr *address, size_t bytes) {
    NEED(bytes <= device_free_bytes(pool->device) + pool->charged, OUT_OF_MEMORY);
    size_t reserve = reserve_for(pool->pool.used + bytes);
    if (reserve > pool->charged) {
        NEED(reserve - pool->charged <= device_free_bytes(pool->device), OUT_OF_MEMORY);
        object_charge(pool, reserve);
    }
    struct object *block = object_add(POOL_MEMORY, NULL, 0);
    block->bytes = bytes;
    block->parent = pool;
    pool->pool.used += bytes;
    pool->references++;
    *address = block->key.handle;
    return CUDA_SUCCESS;
}

static CUresult allocate(CUdeviceptr *address, size_t bytes, CUmemoryPool handle, CUstream stream) {
    ENTER_CONTEXT();
    struct object *pool =
        handle ? object_find(POOL, (uintptr_t)handle) : current_pool(context_current()->device);
    NEED(pool, INVALID_VALUE);
    struct object *graph = capture_graph(stream);
    if (bytes == 0)
        *address = 0;
    else if (graph)
        *address = graph_add_allocation(graph, bytes)->node.address;
    else
        return pool_allocate(pool, address, bytes);
    return CUDA_SUCCESS;
}

static CUresult release(CUdeviceptr address, CUstream stream) {
    ENTER_CONTEXT();
    struct object *graph = capture_graph(stream);
    if (!graph)
        return memory_free(address);
    NEED(graph_add_free(graph, address), INVALID_VALUE);
    return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream) {
    return allocate(address, bytes, NULL, stream);
}

CUresult cuMemAllocAsync_ptsz(CUdeviceptr *address, size_t bytes, CUstream stream) {
    return allocate(address, bytes, NULL, PER_THREAD(stream));
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                 CUstream stream) {
    return allocate(address, bytes, pool, stream);
}

CUresult cuMemAllocFromPoolAsync_ptsz(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                      CUstream stream) {
    return allocate(address, bytes, pool, PER_THREAD(stream));
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
    return release(address, stream);
}

CUresult cuMemFreeAsync_ptsz(CUdeviceptr address, CUstream stream) {
    return release(address, PER_THREAD(stream));
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) {
    ENTER();
    NEED(properties->location.id >= 0 && properties->location.id < DEVICE_COUNT, INVALID_VALUE);
    *pool = (CUmemoryPool)pool_add(properties->location.id);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool handle) {
    ENTER_OBJECT(pool, POOL, handle);
    NEED(pool != default_pools[pool->device], INVALID_VALUE);
    if (chosen_pools[pool->device] == pool)
        chosen_pools[pool->device] = NULL;
    pool_release(pool);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool handle, size_t kept) {
    ENTER_OBJECT(pool, POOL, handle);
    trim(pool, kept);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void *value) {
    /* As if the caller had lost the processor just here, which lets a test meet a rare race. */
    if (getenv("STANDIN_CUDA_SLOW_QUERIES"))
        usleep(100);
    ENTER_OBJECT(pool, POOL, handle);
    TRY(capture_forbid());
    if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)
        *(cuuint64_t *)value = pool->charged;
    else if (attribute == CU_MEMPOOL_ATTR_USED_MEM_CURRENT)
        *(cuuint64_t *)value = pool->pool.used;
    else if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        *(cuuint64_t *)value = pool->pool.release_threshold;
    else
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void *value) {
    ENTER_OBJECT(pool, POOL, handle);
    NEED(attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, INVALID_VALUE);
    pool->pool.release_threshold = *(cuuint64_t *)value;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device) {
    ENTER_DEVICE(device);
    *pool = (CUmemoryPool)default_pool(device);
    return CUDA_SUCCESS;
}

CUresult cuMemGetDefaultMemPool(CUmemoryPool *pool, CUmemLocation *location,
                                CUmemAllocationType type) {
    ENTER();
    bool is_plain =
        location->type == CU_MEM_LOCATION_TYPE_DEVICE && type == CU_MEM_ALLOCATION_TYPE_PINNED;
    *pool = (CUmemoryPool)(is_plain ? default_pool(location->id) : pool_add(0));
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device) {
    ENTER_DEVICE(device);
    *pool = (CUmemoryPool)current_pool(device);
    return CUDA_SUCCESS;
}

CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool handle) {
    ENTER_OBJECT(pool, POOL, handle);
    NEED(pool->device == device, INVALID_VALUE);
    chosen_pools[device] = pool;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolExportToShareableHandle(void *descriptor, CUmemoryPool handle,
                                          CUmemAllocationHandleType type,
                                          unsigned long long flags) {
    ENTER_OBJECT(pool, POOL, handle);
    *(int *)descriptor = memfd_create("pool", MFD_CLOEXEC);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolImportFromShareableHandle(CUmemoryPool *pool, void *descriptor,
                                            CUmemAllocationHandleType type,
                                            unsigned long long flags) {
    ENTER();
    *pool = (CUmemoryPool)pool_add(0);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolExportPointer(CUmemPoolPtrExportData *exported, CUdeviceptr address) {
    ENTER();
    const struct object *block = object_find(POOL_MEMORY, address);
    NEED(block, INVALID_VALUE);
    memcpy(exported, &block->bytes, sizeof block->bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolImportPointer(CUdeviceptr *address, CUmemoryPool handle,
                                CUmemPoolPtrExportData *exported) {
    ENTER_OBJECT(pool, POOL, handle);
    struct object *block = object_add(IMPORTED_MEMORY, NULL, 0);
    memcpy(&block->bytes, exported, sizeof block->bytes);
    *address = block->key.handle;
    return CUDA_SUCCESS;
}
