#include "preload/pools/jax_threads.h"

#include "preload/base/arena.h"
#include "preload/pools/callers.h"

#include <string.h>

/* The words of PJRT_Api that hold the calls which may allocate: Client_Compile,
 * Client_BufferFromHostBuffer, LoadedExecutable_Execute, Buffer_CopyToDevice, Buffer_ToHostBuffer,
 * Buffer_CopyToMemory and Client_CreateUninitializedBuffer. Within a major version they stay put.
 */
#define CALLS(X) X(25) X(27) X(60) X(74) X(75) X(97) X(117)

enum { EXECUTE = 60, MOST_QUEUED = 32 /* executions, by XLA's default */ };

struct api_head {
    size_t size;
    const void *extensions;
    size_t version_size;
    const void *version_extensions;
    int major_version;
};

typedef void *api_call(void *arguments);

static const struct api_head *(*real_get_api)(void);
static api_call *const *_Atomic real_calls;
static struct api api = {.name = "PJRT"};
static waiting_callers in_flight;

/* With asynchronous dispatch the work outlasts its call. Its line is then known only if all that
 * may still be queued came from one. */
static _Atomic bool is_detached;
static _Atomic ledger_ref last_executed;
static _Atomic uint64_t repeats;

static void *run(size_t word, void *arguments) {
    ledger_ref stack = callers_join(&in_flight, &api);
    if (word == EXECUTE)
        repeats = atomic_exchange(&last_executed, stack) == stack ? repeats + 1 : 0;
    void *error = real_calls[word](arguments);
    callers_leave(&in_flight, stack);
    return error;
}

#define DEFINE_CALL(word)                       \
    static void *call_##word(void *arguments) { \
        return run(word, arguments);            \
    }
CALLS(DEFINE_CALL)

static const void *get_api(void) {
    const struct api_head *real = real_get_api();
    api_call **copy = real && real->major_version == 0 ? arena_alloc(real->size) : NULL;
    if (!copy)
        return real;
    real_calls = (api_call *const *)real;
    memcpy(copy, real, real->size);
#define REPLACE(word)                                     \
    if ((word) < real->size / sizeof *copy && copy[word]) \
        copy[word] = call_##word;
    CALLS(REPLACE)
    return copy;
}

void *jax_watch_calls(void *found) {
    real_get_api = found;
    return get_api;
}

void jax_lend_stack(void) {
    if (!recorder_is_started())
        return;
    uint64_t calls = in_flight;
    struct call call;
    call_begin(&call, &api, 0);
    if (!calls && !is_detached && repeats && !record_script_stack(&call))
        is_detached = true;
    record_lend_script_stack(&call, !is_detached             ? callers_only_stack(calls)
                                    : repeats >= MOST_QUEUED ? last_executed
                                                             : 0);
    call_end(&call);
}
