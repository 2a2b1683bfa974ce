/* Virtual memory: address ranges, physical memory, and the mappings between them. */
#include "driver.h"

#include <sys/mman.h>
#include <unistd.h>

CUresult cuMemGetAllocationGranularity(size_t *bytes, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option) {
    ENTER();
    *bytes = PAGE_BYTES;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags) {
    ENTER();
    NEED(bytes && bytes % PAGE_BYTES == 0, INVALID_VALUE);
    struct object *range = object_add(ADDRESS_RANGE, NULL, 0);
    range->bytes = bytes;
    *address = range->key.handle;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes) {
    ENTER();
    struct object *range = object_find(ADDRESS_RANGE, address);
    NEED(range && range->bytes == bytes, INVALID_VALUE);
    object_remove(range);
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes,
                     const CUmemAllocationProp *properties, unsigned long long flags) {
    ENTER();
    NEED(bytes && bytes % PAGE_BYTES == 0, INVALID_VALUE);
    bool is_on_device = properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    CUdevice device = is_on_device ? properties->location.id : 0;
    NEED(device >= 0 && device < DEVICE_COUNT, INVALID_DEVICE);
    NEED(!is_on_device || bytes <= device_free_bytes(device), OUT_OF_MEMORY);
    struct object *memory = object_add(PHYSICAL_MEMORY, NULL, 0);
    memory->device = device;
    memory->bytes = bytes;
    object_charge(memory, is_on_device ? bytes : 0);
    *handle = memory->key.handle;
    return CUDA_SUCCESS;
}

static void remove_if_unused(struct object *memory) {
    if (memory->references == 0 && memory->mappings == 0)
        object_remove(memory);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    ENTER();
    struct object *memory = object_find(PHYSICAL_MEMORY, handle);
    NEED(memory && memory->references > 0, INVALID_VALUE);
    memory->references--;
    remove_if_unused(memory);
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags) {
    ENTER();
    struct object *memory = object_find(PHYSICAL_MEMORY, handle);
    NEED(memory && offset + bytes <= memory->bytes, INVALID_VALUE);
    NEED(object_containing(ADDRESS_RANGE, address), INVALID_VALUE);
    NEED(!object_containing(MAPPING, address), INVALID_VALUE);
    struct object *mapping = object_add(MAPPING, NULL, address);
    mapping->bytes = bytes;
    mapping->parent = memory;
    memory->mappings++;
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access,
                        size_t count) {
    ENTER();
    NEED(object_find(MAPPING, address), INVALID_VALUE);
    return CUDA_SUCCESS;
}

/* One call may cover several mappings that lie side by side. */
CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
    ENTER();
    for (CUdeviceptr end = address + bytes; address < end;) {
        struct object *mapping = object_find(MAPPING, address);
        if (!mapping) {
            address += PAGE_BYTES;
            continue;
        }
        NEED(mapping->bytes <= end - address, INVALID_VALUE);
        struct object *memory = mapping->parent;
        address += mapping->bytes;
        object_remove(mapping);
        memory->mappings--;
        remove_if_unused(memory);
    }
    return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address) {
    ENTER();
    const struct object *mapping = object_containing(MAPPING, (uintptr_t)address);
    NEED(mapping, INVALID_VALUE);
    mapping->parent->references++;
    *handle = mapping->parent->key.handle;
    return CUDA_SUCCESS;
}

/* The descriptor is that of a file as large as the memory. */
CUresult cuMemExportToShareableHandle(void *descriptor, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags) {
    ENTER();
    const struct object *memory = object_find(PHYSICAL_MEMORY, handle);
    NEED(memory && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, INVALID_VALUE);
    int file = memfd_create("exported", MFD_CLOEXEC);
    NEED(file >= 0 && ftruncate(file, (off_t)memory->bytes) == 0, OPERATING_SYSTEM);
    *(int *)descriptor = file;
    return CUDA_SUCCESS;
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *descriptor,
                                        CUmemAllocationHandleType type) {
    ENTER();
    off_t bytes = lseek((int)(intptr_t)descriptor, 0, SEEK_END);
    NEED(bytes > 0, INVALID_VALUE);
    struct object *memory = object_add(PHYSICAL_MEMORY, NULL, 0);
    memory->bytes = bytes;
    *handle = memory->key.handle;
    return CUDA_SUCCESS;
}
