/* What each OpenCL call means for the life of its objects. Each function runs after the real call,
 * and takes a NULL result for a failure. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include "preload/record/recorder.h"

#include <CL/cl.h>

static inline struct key object_key(const void *object) {
    return (struct key){(uintptr_t)object, SCOPE_OPENCL_OBJECT};
}

static inline struct key pointer_key(const void *pointer) {
    return (struct key){(uintptr_t)pointer, SCOPE_OPENCL_POINTER};
}

struct memory_request {
    cl_context context;
    enum kind kind;
    bool is_imported;
    cl_mem_flags flags;
    uint64_t bytes; /* 0 to ask the runtime */
    const void *host;
    const cl_ulong *properties;
    const cl_image_desc *image;
};

void opencl_made_memory(struct call *call, cl_mem memory, cl_int error,
                        const struct memory_request *request);
void opencl_allocated(struct call *call, void *pointer, cl_int error, cl_context context,
                      enum kind kind, enum memory memory, size_t bytes);

/* `probe` is a smaller block that was given after this one was refused, or NULL. It is freed. */
void opencl_allocated_svm(struct call *call, void *pointer, cl_context context, size_t bytes,
                          void *probe);

/* An object without a size, on the device of `beside`, that keeps `parent` alive. */
void opencl_made(struct call *call, const void *object, enum kind kind, const void *beside,
                 const void *parent);
void opencl_made_user_event(struct call *call, cl_event event, cl_context context);
void opencl_made_context(struct call *call, cl_context context);
void opencl_made_queue(struct call *call, cl_command_queue queue, cl_context context,
                       cl_device_id device, const cl_ulong *properties);
void opencl_cloned_kernel(struct call *call, cl_kernel kernel);
void opencl_enqueued(struct call *call, cl_int error, cl_command_queue queue,
                     const cl_event *event);

void opencl_mapped(struct call *call, cl_mem memory, const void *pointer);
void opencl_unmapped(struct call *call, cl_mem memory, const void *pointer, cl_int error);
void opencl_mapped_svm(struct call *call, const void *pointer);
void opencl_unmapped_svm(struct call *call, const void *pointer);

void opencl_retained(struct call *call, const void *object, cl_int error);

/* `warning` is what record_if_second_release gave before the call. */
void opencl_released(struct call *call, struct key key, uint64_t kinds, cl_int error,
                     ledger_ref warning);
void opencl_device_released(struct call *call, cl_device_id device, cl_int error);
void opencl_freed_svm(struct call *call, const void *pointer);
