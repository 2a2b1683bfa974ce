/* Devices, contexts, and each thread's stack of current contexts. */
#include "driver.h"

#include <stdio.h>
#include <stdlib.h>

enum { STACK_DEPTH = 16, DEFAULT_STACK_BYTES = 1024 };

static __thread struct object *stack[STACK_DEPTH + 1]; /* the first stays NULL */
static __thread int depth;

/* A primary context keeps its handle for ever. */
static struct primary {
    struct object *context;
    unsigned holders;
    bool is_active;
} primaries[DEVICE_COUNT];

CUresult cuDeviceGetCount(int *count) {
    ENTER();
    *count = DEVICE_COUNT;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    ENTER_DEVICE(ordinal);
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    ENTER_DEVICE(device);
    snprintf(name, size, "Stand-in GPU %d", device);
    return CUDA_SUCCESS;
}

static CUresult get_uuid(CUuuid *uuid, CUdevice device) {
    ENTER_DEVICE(device);
    memset(uuid, device + 1, sizeof *uuid);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) {
    return get_uuid(uuid, device);
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) {
    return get_uuid(uuid, device);
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    static const int values[CU_DEVICE_ATTRIBUTE_MAX] = {
        [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 8,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = 2048,
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 9,
        [CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING] = 1,
        [CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY] = 1,
        [CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS] = 1,
        [CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED] = 1,
    };
    ENTER_DEVICE(device);
    NEED(attribute < CU_DEVICE_ATTRIBUTE_MAX, INVALID_VALUE);
    bool is_opposite = attribute == CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS ||
                       attribute == CU_DEVICE_ATTRIBUTE_INTEGRATED;
    *value = is_opposite && getenv("STANDIN_CUDA_JETSON") ? !values[attribute] : values[attribute];
    return CUDA_SUCCESS;
}

/* What is made under a green context is its primary context's. */
struct object *context_current(void) {
    struct object *top = stack[depth];
    return top && top->key.type == GREEN_CONTEXT ? primaries[top->device].context : top;
}

CUresult context_check(void) {
    struct object *context = context_current();
    NEED(context, INVALID_CONTEXT);
    NEED(object_find(CONTEXT, (uintptr_t)context), CONTEXT_IS_DESTROYED);
    const struct primary *primary = &primaries[context->device];
    NEED(primary->context != context || primary->is_active, CONTEXT_IS_DESTROYED);
    return CUDA_SUCCESS;
}

static struct object *context_add(CUdevice device) {
    struct object *context = object_add(CONTEXT, NULL, 0);
    context->device = device;
    context->bytes = DEFAULT_STACK_BYTES;
    return context;
}

static void context_empty(const struct object *context) {
    struct object *object, *next;
    HASH_ITER(hh, objects, object, next) {
        if (object->context == context)
            object_remove(object);
    }
}

static CUresult push(struct object *context) {
    NEED(depth < STACK_DEPTH, OUT_OF_MEMORY);
    stack[++depth] = context;
    return CUDA_SUCCESS;
}

static CUresult create(CUcontext *context, CUdevice device) {
    ENTER_DEVICE(device);
    TRY(push(context_add(device)));
    *context = (CUcontext)context_current();
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device) {
    return create(context, device);
}

CUresult cuCtxCreate_v3(CUcontext *context, CUexecAffinityParam *affinities, int count,
                        unsigned flags, CUdevice device) {
    return create(context, device);
}

CUresult cuCtxCreate_v4(CUcontext *context, CUctxCreateParams *parameters, unsigned flags,
                        CUdevice device) {
    return create(context, device);
}

CUresult cuCtxDestroy_v2(CUcontext handle) {
    ENTER();
    struct object *context = object_find(CONTEXT, (uintptr_t)handle);
    NEED(context && primaries[context->device].context != context, INVALID_CONTEXT);
    context_empty(context);
    object_remove(context);
    if (context_current() == context)
        depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
    ENTER();
    NEED(context, INVALID_VALUE);
    return push((struct object *)context);
}

CUresult cuCtxPopCurrent_v2(CUcontext *context) {
    ENTER();
    NEED(depth > 0, INVALID_CONTEXT);
    if (context)
        *context = (CUcontext)context_current();
    depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    ENTER();
    if (depth > 0)
        depth--;
    return context ? push((struct object *)context) : CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    ENTER();
    *context = (CUcontext)stack[depth];
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
    ENTER_CONTEXT();
    *device = context_current()->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext handle) {
    ENTER();
    struct object *context = handle ? object_find(CONTEXT, (uintptr_t)handle) : context_current();
    NEED(context, INVALID_CONTEXT);
    *device = context->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit) {
    ENTER_CONTEXT();
    *value = limit == CU_LIMIT_STACK_SIZE ? context_current()->bytes : 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
    ENTER_CONTEXT();
    NEED(limit == CU_LIMIT_STACK_SIZE, UNSUPPORTED_LIMIT);
    context_current()->bytes = value;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
    ENTER_CONTEXT();
    TRY(capture_forbid());
    pools_trim();
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize_v2(CUcontext context) {
    return cuCtxSynchronize();
}

static struct object *primary_retain(CUdevice device) {
    struct primary *primary = &primaries[device];
    if (!primary->context)
        primary->context = context_add(device);
    primary->holders++;
    primary->is_active = true;
    return primary->context;
}

static void primary_reset(struct primary *primary) {
    if (primary->context)
        context_empty(primary->context);
    primary->is_active = false;
}

static CUresult primary_release(CUdevice device) {
    struct primary *primary = &primaries[device];
    NEED(primary->holders > 0, INVALID_CONTEXT);
    if (--primary->holders == 0)
        primary_reset(primary);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    ENTER_DEVICE(device);
    *context = (CUcontext)primary_retain(device);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
    ENTER_DEVICE(device);
    return primary_release(device);
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
    ENTER_DEVICE(device);
    primary_reset(&primaries[device]);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *is_active) {
    ENTER_DEVICE(device);
    *flags = 0;
    *is_active = primaries[device].is_active;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetDevResource(CUdevice device, CUdevResource *resource, CUdevResourceType type) {
    ENTER_DEVICE(device);
    *resource = (CUdevResource){.type = type};
    return CUDA_SUCCESS;
}

CUresult cuDevResourceGenerateDesc(CUdevResourceDesc *description, CUdevResource *resources,
                                   unsigned count) {
    ENTER();
    *description = (CUdevResourceDesc)resources;
    return CUDA_SUCCESS;
}

CUresult cuGreenCtxCreate(CUgreenCtx *handle, CUdevResourceDesc description, CUdevice device,
                          unsigned flags) {
    ENTER_DEVICE(device);
    primary_retain(device);
    struct object *context = object_add(GREEN_CONTEXT, NULL, 0);
    context->device = device;
    *handle = (CUgreenCtx)context;
    return CUDA_SUCCESS;
}

CUresult cuCtxFromGreenCtx(CUcontext *context, CUgreenCtx green) {
    *context = (CUcontext)green;
    return CUDA_SUCCESS;
}

CUresult cuGreenCtxDestroy(CUgreenCtx handle) {
    ENTER();
    struct object *context = object_find(GREEN_CONTEXT, (uintptr_t)handle);
    NEED(context, INVALID_CONTEXT);
    CUdevice device = context->device;
    object_remove(context);
    return primary_release(device);
}
