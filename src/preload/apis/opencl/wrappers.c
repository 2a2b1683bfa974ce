/* The OpenCL wrappers: the table's rows, and the effects that tie each to objects.h. */
#include "preload/apis/opencl/objects.h"
#include "preload/hook/blind.h"
#include "preload/hook/frameworks.h"
#include "preload/hook/refusal.h"
#include "preload/hook/wrapper.h"
#include "preload/process/snapshot_signal.h"
#include "preload/record/use.h"

#include <CL/cl_egl.h>
#include <CL/cl_ext.h>
#include <CL/cl_gl.h>
#include <string.h>

#define WRAPPED_API API_OPENCL

typedef void (*context_callback)(const char *, const void *, size_t, void *);
typedef void (*program_callback)(cl_program, void *);
typedef void (*svm_callback)(cl_command_queue, cl_uint, void **, void *);
typedef void (*native_kernel)(void *);

/* Only some versions of the headers have these. */
typedef struct _cl_command_buffer_khr *command_buffer;
typedef struct _cl_mutable_command_khr *mutable_command;
typedef struct _cl_semaphore_khr *semaphore;

/* Runs of parameters that many calls share. */
#define SIZES const size_t *
#define DEVICES cl_uint, const cl_device_id *
#define OBJECTS cl_uint, const cl_mem *
#define EVENTS cl_uint, const cl_event *, cl_event *
#define RECTANGLES SIZES, SIZES, SIZES, size_t, size_t, size_t, size_t

/* NOLINTBEGIN(bugprone-macro-parentheses) */

#define IN_RUNTIME(forward)                           \
    blind_saw(API_OPENCL);                            \
    frameworks_survey();                              \
    void *handler = snapshot_signal_before_runtime(); \
    cl_int result = forward;                          \
    snapshot_signal_after_runtime(handler)

#define STARTS_RUNTIME(forward, unused) \
    IN_RUNTIME(forward);                \
    return result

#define FINDS_DEVICES(forward, count)                     \
    IN_RUNTIME(forward);                                  \
    if (result != CL_SUCCESS || (count && !*count))       \
        refusal_note(API_OPENCL, hook->api.name, result); \
    return result

#define AFTER_RUNTIME(forward, after)                                    \
    AROUND(forward, 0, void *handler = snapshot_signal_before_runtime(), \
           snapshot_signal_after_runtime(handler);                       \
           after)

#define LOOKS_UP(forward, name) \
    void *result = forward;     \
    return result ? hook_thunk(hook_named(name), result) : NULL

/* The program may not ask for the error, but we need it. */
#define NEEDS(pointer)                      \
    __typeof__(*pointer) own_##pointer = 0; \
    pointer = pointer ? pointer : &own_##pointer

#define MAKES_MEMORY(forward, error, ...)           \
    NEEDS(error);                                   \
    AFTER(forward, 0,                               \
          opencl_made_memory(&call, result, *error, \
                             &(struct memory_request){.context = a1, __VA_ARGS__}))

#define MAKES_BUFFER(forward, list, bits, size, pointer, error)                          \
    MAKES_MEMORY(forward, error, .kind = KIND_BUFFER, .properties = list, .flags = bits, \
                 .bytes = size, .host = pointer)
#define MAKES_IMAGE(forward, list, bits, description, pointer, error)                   \
    MAKES_MEMORY(forward, error, .kind = KIND_IMAGE, .properties = list, .flags = bits, \
                 .image = description, .host = pointer)
#define MAKES_PIPE(forward, packet_size, packets, error) \
    MAKES_MEMORY(forward, error, .kind = KIND_PIPE, .bytes = (uint64_t)packet_size * packets)
#define IMPORTS(forward, what)           \
    AFTER(forward, 0,                    \
          opencl_made_memory(            \
              &call, result, CL_SUCCESS, \
              &(struct memory_request){.context = a1, .kind = KIND_##what, .is_imported = true}))

#define ALLOCATES(forward, what, where, size, error) \
    NEEDS(error);                                    \
    AFTER(forward, 0,                                \
          opencl_allocated(&call, result, *error, a1, KIND_##what, MEMORY_##where, size))
/* This call gives no error code. If it will give one byte, it was the size that it refused. */
#define ALLOCATES_SVM(forward, unused)                                                         \
    AFTER(forward, 0,                                                                          \
          void *probe = result || !a3 ? NULL : ((__typeof__(&clSVMAlloc))real)(a1, a2, 1, a4); \
          opencl_allocated_svm(&call, result, a1, a3, probe))

#define MAKES(forward, what) AFTER(forward, 0, opencl_made(&call, result, KIND_##what, a1, NULL))
#define MAKES_ALONE(forward, what) \
    AFTER(forward, 0, opencl_made(&call, result, KIND_##what, NULL, NULL))
#define MAKES_HOLDER(forward, what) \
    AFTER(forward, 0, opencl_made(&call, result, KIND_##what, NULL, a1))
#define MAKES_PROGRAM(forward, unused) \
    AFTER_RUNTIME(forward, opencl_made(&call, result, KIND_PROGRAM, NULL, a1))
#define MAKES_USER_EVENT(forward, unused) \
    AFTER(forward, 0, opencl_made_user_event(&call, result, a1))
#define FINISHES_EVENT(forward, unused) \
    AFTER(forward, a1,                  \
          if (result == CL_SUCCESS)     \
              record_clear_flags(&call, object_key(a1), 0, RECORD_UNFINISHED))
#define MAKES_CONTEXT(forward, unused)                         \
    AFTER_RUNTIME(forward, opencl_made_context(&call, result); \
                  if (!result) refusal_note(API_OPENCL, hook->api.name, 0))
#define MAKES_QUEUE(forward, list) AFTER(forward, 0, opencl_made_queue(&call, result, a1, a2, list))
#define MAKES_KERNEL(forward, unused)               \
    AFTER(forward, 0, use_forget_arguments(result); \
          opencl_made(&call, result, KIND_KERNEL, NULL, a1))
/* A clone has its original's arguments, which we do not follow. */
#define CLONES_KERNEL(forward, unused)                                \
    AFTER(forward, 0, use_escapes_up_to(call.serial, UNSEEN_COMMAND); \
          opencl_cloned_kernel(&call, result))
#define MAKES_SEVERAL(forward, what, room, array, count)                                    \
    NEEDS(count);                                                                           \
    AFTER(forward, 0,                                                                       \
          for (cl_uint i = 0; result == CL_SUCCESS && array && i < *count && i < room; i++) \
              opencl_made(&call, array[i], KIND_##what, NULL,                               \
                          KIND_##what == KIND_KERNEL ? a1 : NULL))

#define RETAINS(forward, unused) AFTER(forward, a1, opencl_retained(&call, a1, result))

/* Counting a root device does nothing, and C++ bindings do it in programs that only list them. */
#define COUNTS_DEVICE(forward, after) \
    if (!recorder_is_started())       \
        return forward;               \
    AFTER(forward, a1, after)

#define RELEASES_KEY(forward, key, kinds)                                                  \
    AROUND(forward, key.handle, ledger_ref warning = record_if_second_release(&call, key), \
           opencl_released(&call, key, kinds, result, warning))
#define RELEASES(forward, kinds) RELEASES_KEY(forward, object_key(a1), kinds)
#define FREES(forward, what, pointer) RELEASES_KEY(forward, pointer_key(pointer), KIND_BIT(what))
#define FREES_SVM(forward, pointer)                                             \
    BEGIN(pointer);                                                             \
    ledger_ref warning = record_if_second_release(&call, pointer_key(pointer)); \
    forward;                                                                    \
    FINISH(if (!warning) opencl_freed_svm(&call, pointer))

/* The list of events to wait for comes just before the event that a command gives. */
#define WAITS_a2 0, NULL
#define WAITS_a4 a2, a3
#define WAITS_a5 a3, a4
#define WAITS_a6 a4, a5
#define WAITS_a7 a5, a6
#define WAITS_a8 a6, a7
#define WAITS_a9 a7, a8
#define WAITS_a10 a8, a9
#define WAITS_a11 a9, a10
#define WAITS_a13 a11, a12
#define WAITS_a14 a12, a13

static void use_events(cl_int result, cl_uint count, const cl_event *events) {
    for (cl_uint i = 0; result == CL_SUCCESS && i < count; i++)
        use_handle(object_key(events[i]));
}

static void use_queue(cl_int result, cl_command_queue queue, cl_uint count,
                      const cl_event *events) {
    use_handle(object_key(queue));
    use_events(result, count, events);
}

#define USES_EVENTS(forward, count, events) \
    cl_int result = forward;                \
    use_events(result, count, events);      \
    return result

#define ENQUEUED(error, queue, event)       \
    use_queue(error, queue, WAITS_##event); \
    opencl_enqueued(&call, error, queue, event)

#define ENQUEUES_AND(forward, event, also) \
    AFTER(                                 \
        forward, 0, ENQUEUED(result, a1, event); if (result == CL_SUCCESS) { also; })

/* Without an event there is nothing to record, unless memory runs out. */
#define ENQUEUES(forward, queue, event)                      \
    if (!event) {                                            \
        cl_int status = forward;                             \
        if (LIKELY(status == CL_SUCCESS))                    \
            use_queue(status, queue, WAITS_##event);         \
        else if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE) \
            note_exhaustion(hook, real);                     \
        return status;                                       \
    }                                                        \
    AFTER(forward, 0, ENQUEUED(result, result == CL_SUCCESS ? (queue) : NULL, event))

#define NAMES(to, from)               \
    if (use_is_wanted()) {            \
        use_object(object_key(to));   \
        use_object(object_key(from)); \
    }
/* Writing to a block may only fill a new one, which is no work. */
#define WRITES(forward, to, event)   \
    use_count_write(object_key(to)); \
    NAMES(to, NULL);                 \
    ENQUEUES(forward, a1, event)
#define READS(forward, to, from, event) \
    use_count_command();                \
    NAMES(to, from);                    \
    ENQUEUES(forward, a1, event)
#define COPIES_SVM(forward, event) \
    NAMES(a3, a4);                 \
    ENQUEUES(forward, a1, event)
#define LAUNCHES(forward, event)               \
    use_count_command();                       \
    use_handle(object_key(a2));                \
    use_arguments_of(a2, SCOPE_OPENCL_OBJECT); \
    ENQUEUES(forward, a1, event)
/* What these commands use is not named when they are enqueued. */
#define RUNS_UNSEEN(forward, queue, event)              \
    use_count_command();                                \
    use_escapes_up_to(recorder.serial, UNSEEN_COMMAND); \
    ENQUEUES(forward, queue, event)
#define SETS_ARGUMENT(forward, value)                         \
    cl_int result = forward;                                  \
    if (result == CL_SUCCESS)                                 \
        use_set_argument(a1, a2, value, SCOPE_OPENCL_OBJECT); \
    return result
#define NAMES_POINTERS(forward, unused)                             \
    cl_int result = forward;                                        \
    if (result == CL_SUCCESS && a2 == CL_KERNEL_EXEC_INFO_SVM_PTRS) \
        use_escapes_in(a4, a3);                                     \
    return result

static uint64_t handle_in(const void *argument, size_t size) {
    uint64_t handle = 0;
    if (argument && size == sizeof(cl_mem))
        memcpy(&handle, argument, sizeof(cl_mem));
    return handle;
}

/* With a callback, it is the callback that frees. */
#define ENQUEUES_SVM_FREE(forward, event) \
    ENQUEUES_AND(forward, event,          \
                 for (cl_uint i = 0; !a4 && i < a2; i++) opencl_freed_svm(&call, a3[i]))
#define MAPS_SVM(forward, pointer, event) \
    NAMES(pointer, NULL);                 \
    ENQUEUES_AND(forward, event, opencl_mapped_svm(&call, pointer))
#define UNMAPS_SVM(forward, pointer, event) \
    ENQUEUES_AND(forward, event, opencl_unmapped_svm(&call, pointer))
#define MAPS(forward, event, error) \
    NAMES(a2, NULL);                \
    NEEDS(error);                   \
    AFTER(forward, 0, ENQUEUED(*error, a1, event); opencl_mapped(&call, a2, result))
#define UNMAPS(forward, event) \
    AFTER(forward, 0, ENQUEUED(result, a1, event); opencl_unmapped(&call, a2, a3, result))

COLD static void note_exhaustion(struct hook *hook, void *real) {
    BEGIN(0);
    FINISH(opencl_enqueued(&call, CL_MEM_OBJECT_ALLOCATION_FAILURE, NULL, NULL));
}

#define MISSING(type) _Generic((type *)0, cl_int * : CL_INVALID_PLATFORM, default : 0)
#define EXTENSION(type, function, flags, types, effect) \
    DEFINE_HOOK(type, function, function, 0, flags, types, effect)

/* A runtime takes so little time over these that the calls inside their wrappers would show. */
HOT static cl_mem run_clCreateBuffer(PARAMETERS(cl_context, cl_mem_flags, size_t, void *, cl_int *),
                                     void *real);
HOT static cl_int run_clReleaseMemObject(PARAMETERS(cl_mem), void *real);

#define CALL(type, function, flags, types, effect)  \
    EXTENSION(type, function, flags, types, effect) \
    DEFINE_EXPORT(type, function, types, MISSING(type))
#include "preload/apis/opencl/calls.h"
#undef EXTENSION
#undef CALL

/* NOLINTEND(bugprone-macro-parentheses) */

#define EXTENSION(type, function, ...) &hook_##function,
#define CALL EXTENSION
struct hook *const opencl_hooks[] = {
#include "preload/apis/opencl/calls.h"
    NULL,
};
