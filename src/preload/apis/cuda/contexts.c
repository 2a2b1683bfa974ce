#include "preload/apis/cuda/contexts.h"

#include "preload/apis/cuda/objects.h"
#include "preload/apis/cuda/signatures.h"
#include "preload/base/compiler.h"
#include "preload/hook/blind.h"
#include "preload/hook/refusal.h"
#include "preload/record/use.h"
#include "preload/stacks/native.h"

#include <string.h>

READ_MOSTLY _Atomic bool cuda_has_own_contexts;

static CUcontext _Atomic primaries[LEDGER_MAX_DEVICES];
/* A new one may have the address of an old one. */
READ_MOSTLY static _Atomic uint32_t contexts_ended;

/* Contexts are large heap blocks, so two differ in these bits. */
static uint32_t id_of(CUcontext context) {
    return context ? (uint32_t)((uintptr_t)context >> 3) | 1U << 31 : 0;
}

static uint32_t id_of_primary(CUdevice ordinal) {
    return (uint32_t)ordinal + 1;
}

static CUcontext primary_of(CUdevice ordinal) {
    return (size_t)ordinal < COUNT_OF(primaries) ? atomic_load(&primaries[ordinal]) : NULL;
}

bool cuda_guards_managed(const struct call *call, CUdevice ordinal) {
    int is_concurrent = 0;
    return !DRIVER(call, cuDeviceGetAttribute, &is_concurrent,
                   CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, ordinal) ||
           !is_concurrent;
}

OUT_OF_LINE void cuda_use_context(const void *real) {
    CUcontext context = NULL;
    if (DRIVER(&(struct call){.real = real}, cuCtxGetCurrent, &context))
        use_handle(KEY(CONTEXT, context));
}

OUT_OF_LINE uint16_t cuda_device_number(struct call *call, CUdevice ordinal) {
    uint16_t number = recorder_device(API_CUDA, ordinal);
    if (number)
        return number;
    struct ledger_device facts = {.ordinal = ordinal,
                                  .guards_managed = cuda_guards_managed(call, ordinal)};
    CUuuid uuid;
    size_t total_bytes = 0;
    int is_integrated = 0;
    if (!DRIVER(call, cuDeviceGetName, facts.name, (int)sizeof facts.name - 1, ordinal))
        facts.name[0] = '\0';
    if (DRIVER(call, cuDeviceGetUuid_v2, &uuid, ordinal) ||
        DRIVER(call, cuDeviceGetUuid, &uuid, ordinal))
        memcpy(facts.uuid, uuid.bytes, sizeof facts.uuid);
    if (DRIVER(call, cuDeviceTotalMem_v2, &total_bytes, ordinal))
        facts.total_bytes = total_bytes;
    if (DRIVER(call, cuDeviceGetAttribute, &is_integrated, CU_DEVICE_ATTRIBUTE_INTEGRATED, ordinal))
        facts.shares_host_memory = is_integrated != 0;
    return record_device(call, KEY(DEVICE, ordinal + 1), &facts);
}

static THREAD_LOCAL struct cuda_place last_place;
static THREAD_LOCAL uint64_t last_place_is_for;

COLD static void move_to(struct call *call, CUcontext context, uint64_t era) {
    last_place = (struct cuda_place){.context = context, .context_id = id_of(context)};
    if (context && DRIVER(call, cuCtxGetDevice, &last_place.ordinal))
        last_place.device = cuda_device_number(call, last_place.ordinal);
    /* One that no call has made is a green context's. What is made there is the primary's. */
    if (last_place.device && (context == primary_of(last_place.ordinal) ||
                              !record_references(call, KEY(CONTEXT, context))))
        last_place.context_id = id_of_primary(last_place.ordinal);
    last_place_is_for = last_place.device ? era : 0;
}

struct cuda_place cuda_current_place(struct call *call) {
    CUcontext context = NULL;
    if (!DRIVER(call, cuCtxGetCurrent, &context))
        context = NULL;
    uint64_t era = (uint64_t)recorder_generation << 32 |
                   atomic_load_explicit(&contexts_ended, memory_order_relaxed);
    if (context != last_place.context || last_place_is_for != era)
        move_to(call, context, era);
    return last_place;
}

static bool primary_is_active(struct call *call, CUdevice ordinal, bool otherwise) {
    unsigned flags = 0;
    int is_active = 0;
    return DRIVER(call, cuDevicePrimaryCtxGetState, ordinal, &flags, &is_active) ? is_active
                                                                                 : otherwise;
}

struct measurement cuda_measure_context(struct call *call, CUdevice ordinal, bool is_primary) {
    blind_saw(API_CUDA);
    if (!call->thread || (is_primary && primary_is_active(call, ordinal, false)))
        return (struct measurement){0};
    /* The reporter learns of the device now, and gets NVML ready while the context is made. */
    int count = 0;
    if (DRIVER(call, cuDeviceGetCount, &count) && ordinal >= 0 && ordinal < count)
        cuda_device_number(call, ordinal);
    return cuda_measure_begin(call, OVERHEAD_CONTEXT, 1);
}

void cuda_made_context(struct call *call, CUresult result, CUcontext context, CUdevice ordinal,
                       bool is_primary, struct measurement measurement) {
    measurement.context = context;
    int64_t cost = cuda_measure_end(call, measurement, result);
    cuda_note_if_exhausted(call, result, 0);
    if (!context) {
        refusal_note(API_CUDA, is_primary ? "cuDevicePrimaryCtxRetain" : "cuCtxCreate",
                     (int)result);
        return;
    }
    if (is_primary && (size_t)ordinal < COUNT_OF(primaries))
        atomic_store(&primaries[ordinal], context);
    /* A device has one primary context, which all its users share, so that one cannot pile up. */
    record_create(call, &(struct creation){.key = KEY(CONTEXT, context),
                                           .kind = KIND_CONTEXT,
                                           .memory = MEMORY_NONE,
                                           .device = cuda_device_number(call, ordinal),
                                           .site_flags = is_primary ? SITE_RUNTIME : 0,
                                           .is_counted = is_primary});
    if (!is_primary) {
        cuda_has_own_contexts = true;
        record_driver_bytes(call, KEY(CONTEXT, context), cost, 0);
    }
}

static void end_contents(struct call *call, CUcontext context, uint32_t id) {
    record_end_context(call, id);
    cuda_forget_overheads(context);
    cuda_forget_functions();
    atomic_fetch_add(&contexts_ended, 1);
}

void cuda_destroyed_context(struct call *call, CUresult result, CUcontext context) {
    /* It goes whatever cuCtxAttach has added. */
    for (uint32_t uses = record_references(call, KEY(CONTEXT, context)); !result && uses > 1;
         uses--)
        record_release(call, KEY(CONTEXT, context));
    cuda_detached_context(call, result, context);
}

void cuda_detached_context(struct call *call, CUresult result, CUcontext context) {
    bool is_last = record_references(call, KEY(CONTEXT, context)) <= 1;
    if (cuda_released(call, result, KEY(CONTEXT, context), KIND_BIT(CONTEXT)) && is_last)
        end_contents(call, context, id_of(context));
}

void cuda_released_primary(struct call *call, CUdevice ordinal) {
    /* The runtime lets go in its exit handler. What is left then is just what we are to report. */
    CUcontext context = primary_of(ordinal);
    bool is_last = record_references(call, KEY(CONTEXT, context)) <= 1;
    bool has_ended = !primary_is_active(call, ordinal, !is_last);
    if (!context || (has_ended && native_stack_is_in_exit()))
        return;
    record_release(call, KEY(CONTEXT, context));
    if (has_ended)
        end_contents(call, context, id_of_primary(ordinal));
}

void cuda_reset_primary(struct call *call, CUresult result, CUdevice ordinal) {
    if (result == CUDA_SUCCESS || result == CUDA_ERROR_DEINITIALIZED)
        end_contents(call, primary_of(ordinal), id_of_primary(ordinal));
}

/* A green context holds its device's primary context, and may have been the last to do so. */
void cuda_destroyed_green_context(struct call *call, CUresult result, const void *green) {
    if (!cuda_released(call, result, KEY(OBJECT, green), KIND_BIT(CONTEXT)))
        return;
    for (CUdevice ordinal = 0; (size_t)ordinal < COUNT_OF(primaries); ordinal++)
        if (recorder_device(API_CUDA, ordinal) && !primary_is_active(call, ordinal, true))
            end_contents(call, atomic_exchange(&primaries[ordinal], NULL), id_of_primary(ordinal));
}
