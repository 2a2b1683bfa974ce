/* The CUDA runtime's wrappers. They name the call, and notice frees that never reach the driver. */
#include "preload/apis/cuda/memory.h"
#include "preload/hook/refusal.h"
#include "preload/hook/wrapper.h"

#undef __CUDA_API_VERSION_INTERNAL
#include <cuda_runtime_api.h>

#define WRAPPED_API API_CUDA

COLD static void note_failure(struct hook *hook, void *real, cudaError_t error, struct key key,
                              uint64_t kinds) {
    /* A forked child cannot use its parent's runtime, and freeing NULL does no harm. */
    if (!recorder_is_started() || !key.handle || error == cudaErrorInitializationError)
        return;
    BEGIN(key.handle);
    /* When the runtime is shutting down, the program has done its part. */
    FINISH(if (error == cudaErrorCudartUnloading) record_release(&call, key);
           else record_failed_release(
               &call, key, kinds,
               (struct failure){.error = (int)error,
                                .name = ASK(&call, NULL, cudaGetErrorName, error)}));
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */

/* These do not start the recorder, since there may be no GPU behind the runtime at all. */
#define IN_FRONT(forward)                                             \
    struct front front = {.api = &hook->api, .outer = current_front}; \
    current_front = &front;                                           \
    cudaError_t result = forward;                                     \
    current_front = front.outer

#define NAMES(forward, unused)                                                \
    IN_FRONT(forward);                                                        \
    if (result == cudaErrorInsufficientDriver || result == cudaErrorNoDevice) \
        refusal_note(API_CUDA, hook->api.name, (int)result);                  \
    return result

#define FREES(forward, scope, kinds)                             \
    IN_FRONT(forward);                                           \
    if (result != cudaSuccess && !front.is_explained)            \
        note_failure(hook, real, result, KEY(scope, a1), kinds); \
    if (front.outer)                                             \
        front.outer->is_explained = true;                        \
    return result

#define STREAM_CALL(function, ...) CALL(function, __VA_ARGS__) CALL(function##_ptsz, __VA_ARGS__)
#define CALL(function, name, types, effect)                       \
    DEFINE_HOOK(cudaError_t, function, name, 0, 0, types, effect) \
    DEFINE_EXPORT(cudaError_t, function, types, cudaErrorSharedObjectSymbolNotFound)
#include "preload/apis/cuda/runtime_calls.h"
#undef CALL

/* NOLINTEND(bugprone-macro-parentheses) */

#define CALL(function, ...) &hook_##function,
struct hook *const cuda_runtime_hooks[] = {
#include "preload/apis/cuda/runtime_calls.h"
    NULL,
};
