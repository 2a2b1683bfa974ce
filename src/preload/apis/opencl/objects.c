#include "preload/apis/opencl/objects.h"

#include "preload/base/compiler.h"
#include "preload/hook/binding.h"
#include "preload/hook/blind.h"
#include "preload/hook/bracket.h"

#include <string.h>

#define QUERY(call, function, object, name, value)                                             \
    (ASK(call, CL_INVALID_OPERATION, function, object, name, sizeof(value), &(value), NULL) == \
     CL_SUCCESS)

/* On NVIDIA a destructor callback costs four times as much as making and releasing a buffer, which
 * only a buffer that takes a while to fill can afford. */
enum { LEAST_AWAITED_BYTES = 64 << 10 };

/* The handle types of cl_khr_external_memory. */
enum { FIRST_EXTERNAL_HANDLE = 0x2060, LAST_EXTERNAL_HANDLE = 0x2069, DEVICE_UUID = 0x106a };

COLD static struct failure failure_of(cl_int error) {
#define NAMED(constant) \
    { .error = (constant), .name = #constant }
    static const struct failure known[] = {
        NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE),
        NAMED(CL_OUT_OF_RESOURCES),
        NAMED(CL_OUT_OF_HOST_MEMORY),
        NAMED(CL_INVALID_BUFFER_SIZE),
        NAMED(CL_INVALID_VALUE),
        NAMED(CL_INVALID_DEVICE),
        NAMED(CL_INVALID_CONTEXT),
        NAMED(CL_INVALID_COMMAND_QUEUE),
        NAMED(CL_INVALID_MEM_OBJECT),
        NAMED(CL_INVALID_SAMPLER),
        NAMED(CL_INVALID_PROGRAM),
        NAMED(CL_INVALID_KERNEL),
        NAMED(CL_INVALID_EVENT),
        NAMED(CL_INVALID_OPERATION),
    };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (known[i].error == error)
            return known[i];
    return (struct failure){.error = error};
}

static void note_if_exhausted(struct call *call, cl_int error, uint64_t bytes) {
    if (error == CL_MEM_OBJECT_ALLOCATION_FAILURE || error == CL_OUT_OF_RESOURCES ||
        error == CL_OUT_OF_HOST_MEMORY || (error == CL_INVALID_BUFFER_SIZE && bytes))
        record_allocation_failure(call, bytes, failure_of(error));
}

static bool imports_memory(const cl_ulong *properties) {
    for (; properties && *properties; properties++)
        if (*properties >= FIRST_EXTERNAL_HANDLE && *properties <= LAST_EXTERNAL_HANDLE)
            return true;
    return false;
}

static enum memory memory_of(struct call *call, const struct memory_request *request) {
    if (request->image && request->image->buffer)
        return MEMORY_NONE;
    if (request->is_imported || imports_memory(request->properties))
        return MEMORY_IMPORTED;
    /* Over shared virtual memory, it is a view of what is counted already. */
    if (request->flags & CL_MEM_USE_HOST_PTR)
        return record_references(call, pointer_key(request->host)) ? MEMORY_NONE : MEMORY_BORROWED;
    return request->flags & CL_MEM_ALLOC_HOST_PTR ? MEMORY_HOST : MEMORY_DEVICE;
}

static void on_destroyed(cl_mem memory, void *serial) {
    static struct api api = {.name = "destructor", .gpu_api = API_OPENCL};
    struct call call;
    call_begin(&call, &api, (uintptr_t)memory);
    record_clear_flags(&call, object_key(memory), (uintptr_t)serial, RECORD_AWAITS_DRIVER);
    call_end(&call);
}

/* Queued commands keep a buffer after its last release, and only the driver knows for how long. */
OUT_OF_LINE static void await_destruction(struct call *call, cl_mem memory) {
    uint64_t serial = record_serial(call, object_key(memory));
    if (serial && ASK(call, CL_INVALID_OPERATION, clSetMemObjectDestructorCallback, memory,
                      on_destroyed, (void *)serial) != CL_SUCCESS)
        record_clear_flags(call, object_key(memory), serial, RECORD_AWAITS_DRIVER);
}

FLAT void opencl_made_memory(struct call *call, cl_mem memory, cl_int error,
                             const struct memory_request *request) {
    if (!memory) {
        note_if_exhausted(call, error, request->bytes);
        return;
    }
    size_t bytes = request->bytes;
    if (!bytes && !QUERY(call, clGetMemObjectInfo, memory, CL_MEM_SIZE, bytes))
        bytes = 0;
    enum memory where = memory_of(call, request);
    bool is_awaited = bytes >= LEAST_AWAITED_BYTES && memory_is_counted(where);
    record_create(call, &(struct creation){
                            .key = object_key(memory),
                            .record_flags = is_awaited ? RECORD_AWAITS_DRIVER : 0,
                            .address = (uintptr_t)request->host,
                            .kind = request->kind,
                            .memory = where,
                            .bytes = bytes,
                            .parent = object_key(request->image ? request->image->buffer : NULL),
                            .beside = object_key(request->context),
                        });
    if (UNLIKELY(is_awaited))
        await_destruction(call, memory);
}

void opencl_allocated(struct call *call, void *pointer, cl_int error, cl_context context,
                      enum kind kind, enum memory memory, size_t bytes) {
    if (!pointer && bytes)
        note_if_exhausted(call, error, bytes);
    record_create(call, &(struct creation){.key = pointer_key(pointer),
                                           .kind = kind,
                                           .memory = memory,
                                           .bytes = bytes,
                                           .beside = object_key(context)});
}

void opencl_allocated_svm(struct call *call, void *pointer, cl_context context, size_t bytes,
                          void *probe) {
    opencl_allocated(call, pointer, CL_SUCCESS, context, KIND_SVM, MEMORY_MANAGED, bytes);
    if (!probe)
        return;
    __typeof__(&clSVMFree) release = binding_sibling(call->real, "clSVMFree");
    if ((void *)release != BINDING_MISSING)
        release(context, probe);
    record_allocation_failure(call, bytes, (struct failure){0});
}

void opencl_made_user_event(struct call *call, cl_event event, cl_context context) {
    record_create(call, &(struct creation){.key = object_key(event),
                                           .kind = KIND_EVENT,
                                           .memory = MEMORY_NONE,
                                           .record_flags = RECORD_UNFINISHED,
                                           .beside = object_key(context)});
}

HOT void opencl_made(struct call *call, const void *object, enum kind kind, const void *beside,
                     const void *parent) {
    record_create(call, &(struct creation){.key = object_key(object),
                                           .kind = kind,
                                           .memory = MEMORY_NONE,
                                           .parent = object_key(parent),
                                           .beside = object_key(beside)});
}

static struct ledger_device describe(struct call *call, cl_device_id device) {
    struct ledger_device facts = {.gpu_api = API_OPENCL, .ordinal = -1};
    char name[256] = "";
    cl_bool is_unified = CL_FALSE;
    if (QUERY(call, clGetDeviceInfo, device, CL_DEVICE_NAME, name))
        memcpy(facts.name, name, sizeof facts.name - 1);
    if (!QUERY(call, clGetDeviceInfo, device, CL_DEVICE_GLOBAL_MEM_SIZE, facts.total_bytes))
        facts.total_bytes = 0;
    if (QUERY(call, clGetDeviceInfo, device, CL_DEVICE_HOST_UNIFIED_MEMORY, is_unified))
        facts.shares_host_memory = is_unified;
    /* The UUID is for NVML. Other runtimes may log a query that they do not know. */
    if (strstr(name, "NVIDIA") || strstr(name, "Tesla") || strstr(name, "GeForce") ||
        strstr(name, "Quadro"))
        (void)QUERY(call, clGetDeviceInfo, device, DEVICE_UUID, facts.uuid);
    return facts;
}

/* A sub-device counts as the device that it is part of. */
static uint16_t device_number(struct call *call, cl_device_id device) {
    cl_device_id parent = NULL;
    while (record_references(call, object_key(device)) &&
           QUERY(call, clGetDeviceInfo, device, CL_DEVICE_PARENT_DEVICE, parent) && parent)
        device = parent;
    struct key key = {(uintptr_t)device, SCOPE_OPENCL_DEVICE};
    uint32_t number = record_recall(call, key);
    if (number)
        return (uint16_t)number;
    struct ledger_device facts = describe(call, device);
    return record_device(call, key, &facts);
}

void opencl_made_context(struct call *call, cl_context context) {
    cl_device_id devices[LEDGER_MAX_DEVICES] = {0};
    blind_saw(API_OPENCL);
    if (!context)
        return;
    bool is_known = QUERY(call, clGetContextInfo, context, CL_CONTEXT_DEVICES, devices);
    record_create(call,
                  &(struct creation){.key = object_key(context),
                                     .kind = KIND_CONTEXT,
                                     .memory = MEMORY_NONE,
                                     .device = is_known ? device_number(call, devices[0]) : 0});
}

static bool is_default_device_queue(const cl_ulong *properties) {
    for (; properties && properties[0]; properties += 2)
        if (properties[0] == CL_QUEUE_PROPERTIES && properties[1] & CL_QUEUE_ON_DEVICE_DEFAULT)
            return true;
    return false;
}

void opencl_made_queue(struct call *call, cl_command_queue queue, cl_context context,
                       cl_device_id device, const cl_ulong *properties) {
    if (queue)
        record_create(call, &(struct creation){.key = object_key(queue),
                                               .kind = KIND_QUEUE,
                                               .memory = MEMORY_NONE,
                                               .device = device_number(call, device),
                                               .parent = object_key(context),
                                               .is_counted = is_default_device_queue(properties)});
}

void opencl_cloned_kernel(struct call *call, cl_kernel kernel) {
    cl_program program = NULL;
    if (kernel && !QUERY(call, clGetKernelInfo, kernel, CL_KERNEL_PROGRAM, program))
        program = NULL;
    opencl_made(call, kernel, KIND_KERNEL, NULL, program);
}

void opencl_enqueued(struct call *call, cl_int error, cl_command_queue queue,
                     const cl_event *event) {
    if (error == CL_MEM_OBJECT_ALLOCATION_FAILURE)
        note_if_exhausted(call, error, 0);
    if (error == CL_SUCCESS && event)
        opencl_made(call, *event, KIND_EVENT, NULL, queue);
}

void opencl_mapped(struct call *call, cl_mem memory, const void *pointer) {
    record_create(call, &(struct creation){.key = {(uintptr_t)pointer, SCOPE_PARENT},
                                           .kind = KIND_MAPPING,
                                           .memory = MEMORY_NONE,
                                           .parent = object_key(memory)});
}

void opencl_unmapped(struct call *call, cl_mem memory, const void *pointer, cl_int error) {
    if (error == CL_SUCCESS)
        record_release_within(call, object_key(memory), (uintptr_t)pointer);
    else if (error == CL_INVALID_VALUE && pointer)
        record_failed_release(call, (struct key){(uintptr_t)pointer, SCOPE_PARENT},
                              KIND_BIT(MAPPING), failure_of(error));
}

static struct key svm_mapping_key(const void *pointer) {
    return (struct key){(uintptr_t)pointer, SCOPE_OPENCL_SVM_MAPPING};
}

/* Freeing a block ends its mappings, and only one at the block's start can be found again then. */
void opencl_mapped_svm(struct call *call, const void *pointer) {
    if (record_references(call, pointer_key(pointer)))
        record_create(call, &(struct creation){.key = svm_mapping_key(pointer),
                                               .kind = KIND_MAPPING,
                                               .memory = MEMORY_NONE,
                                               .beside = pointer_key(pointer),
                                               .is_counted = true});
}

void opencl_unmapped_svm(struct call *call, const void *pointer) {
    record_release(call, svm_mapping_key(pointer));
}

void opencl_freed_svm(struct call *call, const void *pointer) {
    for (uint32_t maps = record_references(call, svm_mapping_key(pointer)); maps; maps--)
        opencl_unmapped_svm(call, pointer);
    if (pointer && !record_release(call, pointer_key(pointer)))
        record_failed_release(call, pointer_key(pointer), KIND_BIT(SVM), failure_of(CL_SUCCESS));
}

void opencl_retained(struct call *call, const void *object, cl_int error) {
    if (error == CL_SUCCESS)
        record_retain(call, object_key(object));
}

void opencl_released(struct call *call, struct key key, uint64_t kinds, cl_int error,
                     ledger_ref warning) {
    if (error == CL_SUCCESS) {
        record_release(call, key);
        return;
    }
    if (warning)
        record_withdraw(warning);
    /* Clean-up code releases NULL as a matter of course, and no harm comes of it. */
    if (key.handle)
        record_failed_release(call, key, kinds, failure_of(error));
}

void opencl_device_released(struct call *call, cl_device_id device, cl_int error) {
    opencl_released(call, object_key(device), KIND_BIT(SUB_DEVICE), error, 0);
}
