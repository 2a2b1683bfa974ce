/* CUDA's memory, in all its forms. Each function runs after the real call. */
#pragma once

#include "preload/apis/cuda/driver.h"

/* All that cuMemFree is meant for. */
#define DEVICE_POINTER_KINDS \
    (KIND_BIT(DEVICE) | KIND_BIT(MANAGED) | KIND_BIT(GRAPH_MEMORY) | KIND_BIT(MAPPING))

/* Memory that belongs to the current context. */
void cuda_allocated(struct call *call, CUresult result, enum kind kind, enum memory memory,
                    struct key key, uint64_t bytes);

/* `pool` is NULL for that of the stream's device. */
void cuda_allocated_on_stream(struct call *call, CUresult result, const CUdeviceptr *address,
                              size_t bytes, CUmemoryPool pool, CUstream stream);
void cuda_freed_on_stream(struct call *call, CUresult result, CUdeviceptr address, CUstream stream);
void cuda_made_pool(struct call *call, CUmemoryPool pool, const CUmemPoolProps *properties);
/* A pool that is the driver's own, and is only lent. */
void cuda_found_pool(struct call *call, CUmemoryPool pool, const CUmemLocation *location,
                     CUmemAllocationType type);

void cuda_found_device_pool(struct call *call, CUmemoryPool pool, CUdevice ordinal);

/* `name` is an IPC handle, or a pool's, which is as large; or NULL for an export to a device. */
void cuda_exported_pointer(struct call *call, CUdeviceptr address, const void *name);
/* A pointer from cuIpcOpenMemHandle belongs to its context; one from an imported pool does not. */
void cuda_imported_pointer(struct call *call, CUdeviceptr address, const void *name,
                           bool is_in_context);

void cuda_made_physical(struct call *call, CUresult result,
                        const CUmemGenericAllocationHandle *handle, size_t bytes,
                        const CUmemAllocationProp *properties);
void cuda_imported_physical(struct call *call, CUmemGenericAllocationHandle handle);
void cuda_mapped(struct call *call, CUdeviceptr address, size_t bytes, size_t offset,
                 CUmemGenericAllocationHandle handle);
void cuda_unmapped(struct call *call, CUresult result, CUdeviceptr address, size_t bytes);
