#include "preload/apis/cuda/memory.h"

#include "preload/apis/cuda/contexts.h"
#include "preload/apis/cuda/graphs.h"
#include "preload/apis/cuda/objects.h"
#include "preload/apis/cuda/overheads.h"
#include "preload/record/shares.h"
#include "preload/record/use.h"

HOT void cuda_allocated(struct call *call, CUresult result, enum kind kind, enum memory memory,
                        struct key key, uint64_t bytes) {
    if (call->start_ns)
        call_time(call);
    if (result != CUDA_SUCCESS) {
        cuda_note_if_exhausted(call, result, bytes);
        return;
    }
    struct cuda_place place = cuda_current_place(call);
    record_create(call, &(struct creation){.key = key,
                                           .kind = kind,
                                           .memory = memory,
                                           .bytes = bytes,
                                           .device = place.device,
                                           .context = place.context_id});
    cuda_poll_overheads(call);
}

static bool is_built_in(CUstream stream) {
    return !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

HOT void cuda_allocated_on_stream(struct call *call, CUresult result, const CUdeviceptr *address,
                                  size_t bytes, CUmemoryPool pool, CUstream stream) {
    if (result != CUDA_SUCCESS) {
        cuda_note_if_exhausted(call, result, bytes);
        return;
    }
    if (cuda_is_capturing(call, stream)) {
        cuda_planned_allocation(call, *address);
        return;
    }
    struct cuda_place place = cuda_current_place(call);
    static const enum kind kinds[] = {[MEMORY_DEVICE] = KIND_DEVICE,
                                      [MEMORY_HOST] = KIND_PINNED,
                                      [MEMORY_MANAGED] = KIND_MANAGED};
    struct pool_place from = cuda_use_pool(call, pool, place.ordinal);
    struct key beside = KEY(OBJECT, is_built_in(stream) ? NULL : stream);
    record_create(call, &(struct creation){
                            .key = KEY(MEMORY, *address),
                            .kind = kinds[from.memory],
                            .memory = from.memory,
                            .bytes = bytes,
                            .device = from.device ? from.device : place.device,
                            .site_flags = from.memory == MEMORY_DEVICE ? SITE_POOLED_BY_DRIVER : 0,
                            .beside = pool ? KEY(OBJECT, pool) : beside});
    cuda_poll_overheads(call);
}

void cuda_freed_on_stream(struct call *call, CUresult result, CUdeviceptr address,
                          CUstream stream) {
    /* A captured free happens when its graph is launched. */
    if (result != CUDA_SUCCESS || !cuda_is_capturing(call, stream))
        cuda_released(call, result, KEY(MEMORY, address), DEVICE_POINTER_KINDS);
}

static bool is_on_device(const CUmemLocation *location) {
    return location->type == CU_MEM_LOCATION_TYPE_DEVICE;
}

static uint16_t device_at(struct call *call, const CUmemLocation *location) {
    return is_on_device(location) ? cuda_device_number(call, location->id) : 0;
}

void cuda_found_pool(struct call *call, CUmemoryPool pool, const CUmemLocation *location,
                     CUmemAllocationType type) {
    enum memory memory = is_on_device(location) ? MEMORY_DEVICE : MEMORY_HOST;
    cuda_watch_pool(
        pool, (struct pool_place){type == CU_MEM_ALLOCATION_TYPE_PINNED ? memory : MEMORY_MANAGED,
                                  device_at(call, location)});
}

void cuda_found_device_pool(struct call *call, CUmemoryPool pool, CUdevice ordinal) {
    cuda_watch_pool(pool, (struct pool_place){MEMORY_DEVICE, cuda_device_number(call, ordinal)});
}

void cuda_made_pool(struct call *call, CUmemoryPool pool, const CUmemPoolProps *properties) {
    const CUmemLocation *location = &properties->location;
    cuda_found_pool(call, pool, location, properties->allocType);
    record_create(call, &(struct creation){.key = KEY(OBJECT, pool),
                                           .kind = KIND_POOL,
                                           .memory = MEMORY_NONE,
                                           .device = device_at(call, location)});
}

void cuda_exported_pointer(struct call *call, CUdeviceptr address, const void *name) {
    CUdeviceptr base = 0;
    size_t bytes = 0;
    if (!DRIVER(call, cuMemGetAddressRange_v2, &base, &bytes, address))
        return;
    bool is_mapping = record_references(call, KEY(MAPPING, base));
    record_export(call, is_mapping ? KEY(MAPPING, base) : KEY(MEMORY, base), bytes, name,
                  CU_IPC_HANDLE_SIZE);
}

void cuda_imported_pointer(struct call *call, CUdeviceptr address, const void *name,
                           bool is_in_context) {
    struct cuda_place place = cuda_current_place(call);
    CUdeviceptr base = 0;
    size_t bytes = 0;
    if (!DRIVER(call, cuMemGetAddressRange_v2, &base, &bytes, address))
        bytes = 0;
    record_create(call, &(struct creation){.key = KEY(MEMORY, address),
                                           .kind = KIND_IPC_MEMORY,
                                           .memory = MEMORY_IMPORTED,
                                           .bytes = bytes,
                                           .device = place.device,
                                           .context = is_in_context ? place.context_id : 0,
                                           .is_counted = is_in_context});
    record_import(call, KEY(MEMORY, address), name, CU_IPC_HANDLE_SIZE);
}

void cuda_made_physical(struct call *call, CUresult result,
                        const CUmemGenericAllocationHandle *handle, size_t bytes,
                        const CUmemAllocationProp *properties) {
    if (result != CUDA_SUCCESS) {
        cuda_note_if_exhausted(call, result, bytes);
        return;
    }
    const CUmemLocation *location = &properties->location;
    record_create(call,
                  &(struct creation){.key = KEY(PHYSICAL, *handle),
                                     .kind = KIND_VIRTUAL,
                                     .memory = is_on_device(location) ? MEMORY_DEVICE : MEMORY_HOST,
                                     .bytes = bytes,
                                     .device = device_at(call, location)});
    cuda_poll_overheads(call);
}

void cuda_imported_physical(struct call *call, CUmemGenericAllocationHandle handle) {
    /* Importing what this process already has gives a second reference to the same handle. */
    record_create(call, &(struct creation){
                            .key = KEY(PHYSICAL, handle),
                            .kind = KIND_VIRTUAL,
                            .memory = MEMORY_IMPORTED,
                            .device = cuda_current_place(call).device,
                            .is_counted = record_references(call, KEY(PHYSICAL, handle)) > 0,
                        });
}

void cuda_mapped(struct call *call, CUdeviceptr address, size_t bytes, size_t offset,
                 CUmemGenericAllocationHandle handle) {
    record_imported_size(call, KEY(PHYSICAL, handle), offset + bytes);
    record_remember(call, KEY(MAPPED_PAGES, address), (uint32_t)(bytes / MAPPING_PAGE));
    record_create(call, &(struct creation){.key = KEY(MAPPING, address),
                                           .kind = KIND_MAPPING,
                                           .memory = MEMORY_NONE,
                                           .parent = KEY(PHYSICAL, handle)});
    use_note_mapping(KEY(PHYSICAL, handle), KEY(RANGE, address), bytes);
}

/* One call may end several mappings. Those that lie side by side are found without a search. */
void cuda_unmapped(struct call *call, CUresult result, CUdeviceptr address, size_t bytes) {
    for (CUdeviceptr at = address; at - address < bytes;) {
        /* A size may be left from a mapping that the search ended. */
        uint32_t pages = record_references(call, KEY(MAPPING, at))
                             ? record_recall(call, KEY(MAPPED_PAGES, at))
                             : 0;
        if (!pages && result == CUDA_SUCCESS) {
            record_release_range(call, KEY(MAPPING, at), bytes - (at - address));
            return;
        }
        if (!cuda_released(call, result, KEY(MAPPING, at), KIND_BIT(MAPPING)) || !pages)
            return;
        record_remember(call, KEY(MAPPED_PAGES, at), 0);
        at += (CUdeviceptr)pages * MAPPING_PAGE;
    }
}
