/* The CUDA driver's wrappers: the table's rows, and the effects that tie each to the bookkeeping.
 */
#include "preload/apis/cuda/arrays.h"
#include "preload/apis/cuda/contexts.h"
#include "preload/apis/cuda/copies.h"
#include "preload/apis/cuda/graph_use.h"
#include "preload/apis/cuda/graphs.h"
#include "preload/apis/cuda/launches.h"
#include "preload/apis/cuda/lookup.h"
#include "preload/apis/cuda/memory.h"
#include "preload/apis/cuda/objects.h"
#include "preload/apis/cuda/old_drivers.h"
#include "preload/apis/cuda/overheads.h"
#include "preload/hook/blind.h"
#include "preload/hook/descriptors.h"
#include "preload/hook/frameworks.h"
#include "preload/hook/refusal.h"
#include "preload/hook/wrapper.h"
#include "preload/record/replays.h"
#include "preload/record/shares.h"

/* These need the graphics APIs' own headers. Where those are present, they check the rows. */
#if __has_include(<GL/gl.h>)
#include <cudaGL.h>
#endif
#if __has_include(<EGL/egl.h>)
#include <cudaEGL.h>
#endif

#define WRAPPED_API API_CUDA

typedef struct CUeglStreamConnection_st *egl_connection;

/* Even a build with older headers must see the look-ups of a CUDA 12 runtime. */
#if CUDA_VERSION >= 12000
typedef CUdriverProcAddressQueryResult lookup_status;
#else
typedef int lookup_status;
#endif

#if CUDA_VERSION >= 13030
typedef CUgraphRecaptureCallback recapture_callback;
#else
typedef void *recapture_callback;
#endif

#define GRID unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned
#define TENSOR \
    CUtensorMap *, CUtensorMapDataType, cuuint32_t, void *, const cuuint64_t *, const cuuint64_t *
#define TENSOR_ACCESS CUtensorMapSwizzle, CUtensorMapL2promotion, CUtensorMapFloatOOBfill
#define LIBRARY_OPTIONS CUjit_option *, void **, unsigned, CUlibraryOption *, void **, unsigned

/* NOLINTBEGIN(bugprone-macro-parentheses) */

#define STREAM(stream) (!stream && hook->flags & PER_THREAD ? CU_STREAM_PER_THREAD : stream)

#define ON_SUCCESS(forward, subject, after) \
    AFTER(                                  \
        forward, subject, if (result == CUDA_SUCCESS) { after; })

#define STARTS_DRIVER(forward, unused)                 \
    blind_saw(API_CUDA);                               \
    frameworks_survey();                               \
    CUresult result = forward;                         \
    if (result != CUDA_SUCCESS)                        \
        refusal_note(API_CUDA, "cuInit", (int)result); \
    return result

#define LOOKS_UP(forward, unused)                      \
    CUresult result = forward;                         \
    if (result == CUDA_SUCCESS && a1 && a2 && *a2)     \
        *a2 = cuda_wrap_lookup(real, a1, *a2, a3, a4); \
    return result

#define ALLOCATES(forward, kind, memory, scope, handle, bytes)        \
    AFTER(forward, 0,                                                 \
          cuda_allocated(&call, result, KIND_##kind, MEMORY_##memory, \
                         KEY(scope, result ? 0 : handle),             \
                         result &&result != CUDA_ERROR_OUT_OF_MEMORY ? 0 : bytes))
#define FREES(forward, scope, kinds)                                        \
    AFTER(forward, a1, cuda_released(&call, result, KEY(scope, a1), kinds); \
          if (!result) cuda_poll_overheads(&call))

#define ALLOCATES_ON_STREAM(forward, pool, stream) \
    AFTER(forward, 0, cuda_allocated_on_stream(&call, result, a1, a2, pool, STREAM(stream)))
#define FREES_ON_STREAM(forward, stream) \
    AFTER(forward, a1, cuda_freed_on_stream(&call, result, a1, STREAM(stream)))
#define DESTROYS_POOL(forward, unused)               \
    AROUND(forward, a1, cuda_forget_pool(&call, a1), \
           cuda_released(&call, result, KEY(OBJECT, a1), KIND_BIT(POOL)))

#define EXPORTS(forward, scope)                                                        \
    ON_SUCCESS(forward, a2,                                                            \
               record_export_mappings(&call, KEY(scope, a2), SCOPE_CUDA_MAPPED_PAGES); \
               if (a3 == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)                     \
                   descriptor_was_exported(&call, *(int *)a1, KEY(scope, a2)))

#define MAKES_WITH(forward, kind, key, traits) \
    ON_SUCCESS(forward, 0, cuda_made(&call, kind, key, traits))
#define MAKES(forward, kind, scope, handle) \
    MAKES_WITH(forward, KIND_##kind, KEY(scope, handle), IN_CONTEXT)
#define MAKES_GLOBAL(forward, kind, scope, handle) \
    MAKES_WITH(forward, KIND_##kind, KEY(scope, handle), 0)
#define MAKES_COUNTED(forward, kind, scope, handle) \
    MAKES_WITH(forward, KIND_##kind, KEY(scope, handle), IN_CONTEXT | COUNTED)
#define DESTROYS(forward, kind, scope, object) \
    struct key key = KEY(scope, object);       \
    AFTER(forward, key.handle, cuda_released(&call, result, key, KIND_BIT(kind)))

/* The driver's own figure is read on both sides of these. */
#define MEASURED(forward, subject, overhead, change, after)                                     \
    AROUND(forward, subject,                                                                    \
           struct measurement measurement = cuda_measure_begin(&call, overhead, change),        \
           __attribute__((unused)) int64_t cost = cuda_measure_end(&call, measurement, result); \
           after)
#define MAKES_MEASURED(forward, kind, overhead, traits)              \
    MEASURED(                                                        \
        forward, 0, OVERHEAD_##overhead, 1, if (!result) {           \
            cuda_made(&call, KIND_##kind, KEY(OBJECT, *a1), traits); \
            record_driver_bytes(&call, KEY(OBJECT, *a1), cost, 0);   \
        })
#define DESTROYS_MEASURED(forward, kind, overhead) \
    MEASURED(forward, a1, OVERHEAD_##overhead, -1, \
             cuda_released(&call, result, KEY(OBJECT, a1), KIND_BIT(kind)))

/* The runtime registers its libraries as soon as it is loaded, in programs that never use the GPU.
 */
#define LOADS_LIBRARY(forward, image)                       \
    if (!recorder_is_started() && cuda_image_traits(image)) \
        return forward;                                     \
    MAKES_WITH(forward, KIND_LIBRARY, KEY(OBJECT, *a1), cuda_image_traits(image))
#define UNLOADS_MODULE(forward, unused) \
    cuda_forget_functions();            \
    DESTROYS_MEASURED(forward, MODULE, MODULES)
#define UNLOADS_LIBRARY(forward, unused) \
    cuda_forget_functions();             \
    if (!recorder_is_started())          \
        return forward;                  \
    DESTROYS(forward, LIBRARY, OBJECT, a1)

#define MAKES_CONTEXT(forward, device, is_primary)                                           \
    AROUND(forward, 0,                                                                       \
           struct measurement measurement = cuda_measure_context(&call, device, is_primary), \
           cuda_made_context(&call, result, result ? NULL : *a1, device, is_primary, measurement))

#define BEGINS_CAPTURE(forward, into_given_graph)              \
    AROUND(forward, 0, if (call.thread) cuda_expect_capture(), \
           cuda_began_capture(&call, result, STREAM(a1), into_given_graph))
#define DESTROYS_GRAPH(forward, unused)               \
    AROUND(forward, a1, cuda_forget_graph(&call, a1), \
           cuda_released(&call, result, KEY(OBJECT, a1), KIND_BIT(GRAPH)))
#define INSTANTIATES(forward, flags)         \
    MEASURED(forward, 0, OVERHEAD_GRAPHS, 1, \
             if (!result) cuda_instantiated(&call, *a1, a2, flags, cost))
#define UPDATES_EXEC(forward, unused) ON_SUCCESS(forward, a1, cuda_updated(&call, a1, a2))
#define DESTROYS_EXEC(forward, unused) \
    cuda_forget_exec(a1);              \
    DESTROYS_MEASURED(forward, GRAPH_EXEC, GRAPHS)
#define LAUNCHES_GRAPH(forward, unused)             \
    use_count_command();                            \
    cuda_works_on(real, a2);                        \
    use_handle(KEY(OBJECT, a1));                    \
    if (!cuda_has_graph_memory()) {                 \
        THEN(forward, replay_run(KEY(OBJECT, a1))); \
    }                                               \
    AFTER(forward, a1, cuda_launched(&call, result, a1, STREAM(a2)); replay_run(KEY(OBJECT, a1)))

/* These make and end nothing, and need no bracket. */
#define THEN(forward, after)      \
    CUresult result = forward;    \
    if (result == CUDA_SUCCESS) { \
        after;                    \
    }                             \
    return result
#define LAUNCHES(forward, function, stream, ...) \
    use_count_command();                         \
    use_count_stream(stream);                    \
    cuda_works_on(real, stream);                 \
    use_handle(KEY(OBJECT, function));           \
    if (!use_is_wanted())                        \
        return forward;                          \
    cuda_prefetch_signature(function);           \
    THEN(forward, cuda_launched_kernel(real, (&(cuda_launch){function, __VA_ARGS__})))
#define GRID_OF(launch)                                                              \
    (launch)->gridDimX, (launch)->gridDimY, (launch)->gridDimZ, (launch)->blockDimX, \
        (launch)->blockDimY, (launch)->blockDimZ, (launch)->sharedMemBytes
/* What these launches use is set by other calls, or is for several devices. */
#define LAUNCHES_UNSEEN(forward, unused) \
    use_count_command();                 \
    THEN(forward, use_escapes_up_to(recorder.serial, UNSEEN_COMMAND))

#define COPIES(forward, stream, to, from, bytes, source)                                   \
    THEN(forward, cuda_copied(real, stream, (CUdeviceptr)(to), (CUdeviceptr)(from), bytes, \
                              CU_MEMORYTYPE_##source))
#define COPIES_SHAPE(forward, stream)                                             \
    THEN(forward, cuda_copied(real, stream, CUDA_END(a1, dst), CUDA_END(a1, src), \
                              a1->WidthInBytes, a1->srcMemoryType))
#define COPIES_BATCH(forward, stream) THEN(forward, cuda_copied_batch(real, stream, a1, a2, a3, a4))
#define FILLS(forward, stream, address) \
    THEN(forward, cuda_filled(real, stream, (CUdeviceptr)(address)))
#define RUNS_LIST(forward, stream, list, count) \
    THEN(forward, cuda_ran_list(real, stream, list, (count) * sizeof *(list)))
#define USES_EVENT(forward, event)  \
    use_handle(KEY(OBJECT, event)); \
    return forward
#define TIMES_EVENTS(forward, unused) \
    use_handle(KEY(OBJECT, a2));      \
    USES_EVENT(forward, a3)
#define NOTE_PARTS(count, whole)           \
    for (unsigned i = 0; i < (count); i++) \
    use_note_part(a1[i], KEY(OBJECT, whole))
#define FINDS_MODULE(forward, whole) THEN(forward, NOTE_PARTS(1, whole))
#define FINDS_CODE(forward, is_kernel, count, whole) \
    if (!cuda_is_old_driver(real)) {                 \
        THEN(forward, NOTE_PARTS(count, whole));     \
    }                                                \
    ON_SUCCESS(forward, 0, NOTE_PARTS(count, whole); \
               for (unsigned i = 0; i < (count); i++) cuda_note_code(&call, a1[i], is_kernel))
#define EXPORTS_POINTER(forward, address, name) \
    ON_SUCCESS(forward, 0, cuda_exported_pointer(&call, (CUdeviceptr)(address), name))

#define SETTLES(forward, unused) \
    if (!recorder_is_started())  \
        return forward;          \
    ON_SUCCESS(forward, 0, cuda_poll_overheads(&call))

#define STREAM_CALL(function, name, since, flags, ...) \
    CALL(function, name, since, flags, __VA_ARGS__)    \
    CALL(function##_ptsz, name, since, (flags) | PER_THREAD, __VA_ARGS__)

#define COPY_CALL(function, name, since, flags, ...) \
    CALL(function, name, since, flags, __VA_ARGS__)  \
    CALL(function##_ptds, name, since, (flags) | PER_THREAD, __VA_ARGS__)

#define CALL(function, name, since, flags, types, effect)              \
    DEFINE_HOOK(CUresult, function, name, since, flags, types, effect) \
    DEFINE_EXPORT(CUresult, function, types, CUDA_ERROR_NOT_FOUND)
#define BARE_CALL(function, name, since, flags, types, effect)                           \
    DEFINE_HOOK_FROM(CUresult, function, name, since, flags, effect, (void), (), (), ()) \
    DEFINE_EXPORT_FROM(CUresult, function, CUDA_ERROR_NOT_FOUND, (void), (), ())
#include "preload/apis/cuda/calls.h"
#undef BARE_CALL
#undef CALL

/* NOLINTEND(bugprone-macro-parentheses) */

#define CALL(function, ...) &hook_##function,
#define BARE_CALL CALL
struct hook *const cuda_hooks[] = {
#include "preload/apis/cuda/calls.h"
    NULL,
};
