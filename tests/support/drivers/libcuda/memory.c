/* Device, host and managed memory, arrays, and memory that is shared between processes. */
#include "driver.h"

#include <stdlib.h>
#include <unistd.h>

enum { PITCH_BYTES = 512, HOST_ALIGNMENT = 4096 };

/* What a CUipcMemHandle holds. */
struct exported {
    uint64_t number, bytes; /* the first is never used again, as an address is */
    pid_t process;
    int unused;
};

static CUresult allocate(CUdeviceptr *address, size_t bytes) {
    ENTER_CONTEXT();
    NEED(address && bytes, INVALID_VALUE);
    TRY(capture_forbid());
    NEED(bytes <= device_free_bytes(context_current()->device), OUT_OF_MEMORY);
    struct object *block = object_add(DEVICE_MEMORY, context_current(), 0);
    block->bytes = bytes;
    object_charge(block, bytes);
    *address = block->key.handle;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes) {
    return allocate(address, bytes);
}

/* The 32-bit calls need a 32-bit context, which a 64-bit process cannot make. */
CUresult cuMemAlloc(CUdeviceptr_v1 *address, unsigned bytes) {
    return CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuMemFree(CUdeviceptr_v1 address) {
    return CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                            unsigned element_bytes) {
    *pitch = (width + PITCH_BYTES - 1) / PITCH_BYTES * PITCH_BYTES;
    return allocate(address, *pitch * height);
}

static CUresult allocate_on_host(enum type type, void **pointer, size_t bytes) {
    ENTER_CONTEXT();
    TRY(capture_forbid());
    NEED(posix_memalign(pointer, HOST_ALIGNMENT, bytes) == 0, OUT_OF_MEMORY);
    object_add(type, context_current(), (uintptr_t)*pointer)->bytes = bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags) {
    NEED(address && bytes, INVALID_VALUE);
    return allocate_on_host(MANAGED_MEMORY, (void **)address, bytes);
}

CUresult memory_free(CUdeviceptr address) {
    struct object *block;
    if ((block = object_find(DEVICE_MEMORY, address)) ||
        (block = object_find(MANAGED_MEMORY, address)) ||
        (block = object_find(IMPORTED_MEMORY, address)))
        object_remove(block);
    else if ((block = object_find(POOL_MEMORY, address)))
        pool_free(block);
    else if ((block = object_find(GRAPH_MEMORY, address)) && block->charged)
        object_charge(block, 0); /* the address stays its graph's */
    else
        NEED(address == 0, INVALID_VALUE);
    return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr address) {
    ENTER();
    TRY(capture_forbid());
    return memory_free(address);
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *bytes, CUdeviceptr address) {
    static const enum type types[] = {DEVICE_MEMORY, MANAGED_MEMORY,  POOL_MEMORY,
                                      IPC_MEMORY,    IMPORTED_MEMORY, MAPPING};
    ENTER_CONTEXT();
    const struct object *block = NULL;
    for (size_t i = 0; !block && i < sizeof types / sizeof *types; i++)
        block = object_containing(types[i], address);
    NEED(block, NOT_FOUND);
    if (base)
        *base = block->key.handle;
    if (bytes)
        *bytes = block->bytes;
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *questions,
                                void **answers, /* NOLINT(readability-non-const-parameter) */
                                CUdeviceptr address) {
    ENTER();
    bool is_managed = object_containing(MANAGED_MEMORY, address);
    bool is_on_device = is_managed || object_containing(DEVICE_MEMORY, address) ||
                        object_containing(POOL_MEMORY, address);
    for (unsigned i = 0; i < count; i++)
        *(unsigned *)answers[i] = questions[i] == CU_POINTER_ATTRIBUTE_IS_MANAGED
                                      ? is_managed
                                      : is_on_device * CU_MEMORYTYPE_DEVICE;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocHost_v2(void **pointer, size_t bytes) {
    return allocate_on_host(PINNED_MEMORY, pointer, bytes);
}

CUresult cuMemHostAlloc(void **pointer, size_t bytes, unsigned flags) {
    return allocate_on_host(PINNED_MEMORY, pointer, bytes);
}

CUresult cuMemFreeHost(void *pointer) {
    ENTER();
    struct object *block = object_find(PINNED_MEMORY, (uintptr_t)pointer);
    NEED(block || !pointer, INVALID_VALUE);
    if (block)
        object_remove(block);
    return CUDA_SUCCESS;
}

CUresult cuMemHostRegister_v2(void *pointer, size_t bytes, unsigned flags) {
    ENTER_CONTEXT();
    NEED(pointer && bytes, INVALID_VALUE);
    NEED(!object_find(REGISTERED_MEMORY, (uintptr_t)pointer), HOST_MEMORY_ALREADY_REGISTERED);
    object_add(REGISTERED_MEMORY, context_current(), (uintptr_t)pointer)->bytes = bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *pointer) {
    ENTER_CONTEXT();
    struct object *block = object_find(REGISTERED_MEMORY, (uintptr_t)pointer);
    NEED(block, HOST_MEMORY_NOT_REGISTERED);
    object_remove(block);
    return CUDA_SUCCESS;
}

CUresult cuArrayCreate_v2(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape) {
    return create_plain(ARRAY, array);
}

CUresult cuArray3DCreate_v2(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape) {
    return create_plain(ARRAY, array);
}

CUresult cuArrayDestroy(CUarray array) {
    return destroy_plain(ARRAY, (uintptr_t)array);
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                                unsigned levels) {
    return create_plain(MIPMAP, array);
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray array) {
    return destroy_plain(MIPMAP, (uintptr_t)array);
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address) {
    ENTER_CONTEXT();
    static uint64_t exports;
    struct object *block = object_find(DEVICE_MEMORY, address);
    NEED(block, INVALID_VALUE);
    block->origin = block->origin ? block->origin : ++exports << 32;
    /* At the far end, so that a wrapper which passes on only part of the handle is found out. */
    struct exported exported = {block->origin, block->bytes, getpid(), 0};
    memset(handle, 0, sizeof *handle);
    memcpy(handle->reserved + sizeof *handle - sizeof exported, &exported, sizeof exported);
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) {
    ENTER_CONTEXT();
    struct exported exported;
    memcpy(&exported, handle.reserved + sizeof handle - sizeof exported, sizeof exported);
    NEED(exported.bytes, INVALID_HANDLE);
    NEED(exported.process != getpid(), INVALID_CONTEXT);
    uint64_t origin = exported.number + exported.process;
    struct object *block = objects;
    while (block && !(block->key.type == IPC_MEMORY && block->origin == origin))
        block = block->hh.next;
    if (block) {
        block->references++;
    } else {
        block = object_add(IPC_MEMORY, context_current(), 0);
        block->bytes = exported.bytes;
        block->origin = origin;
    }
    *address = block->key.handle;
    return CUDA_SUCCESS;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
    ENTER_CONTEXT();
    struct object *block = object_find(IPC_MEMORY, address);
    NEED(block, INVALID_VALUE);
    if (--block->references == 0)
        object_remove(block);
    return CUDA_SUCCESS;
}
