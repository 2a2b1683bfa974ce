#include "preload/apis/cuda/lookup.h"

#include "preload/apis/cuda/unknown_forms.h"
#include "preload/hook/hook.h"

#include <string.h>

/* As the driver chooses: the newest that is not too new, and the per-thread twin when asked for. */
static struct hook *choose(const char *name, int version, bool per_thread) {
    struct hook *best = NULL;
    for (struct hook *const *row = cuda_hooks; *row; row++) {
        struct hook *hook = *row;
        if (hook->since <= version && (per_thread || !(hook->flags & PER_THREAD)) &&
            (!best || hook->since >= best->since) && strcmp(hook->api.name, name) == 0)
            best = hook;
    }
    return best;
}

/* A driver that is newer than our headers may have another signature under the same name, and a
 * wrapper with the wrong one would break the call. */
static bool is_known_form(const void *lookup, const char *name, const void *found,
                          cuuint64_t flags) {
    const struct call call = {.real = lookup};
    void *known = NULL;
    return DRIVER(&call, cuGetProcAddress, name, &known, CUDA_VERSION, flags) && known == found;
}

void *cuda_wrap_lookup(const void *lookup, const char *name, void *found, int version,
                       cuuint64_t flags) {
    struct hook *hook =
        choose(name, version, flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    if (!hook || version <= CUDA_VERSION || hook->since > CUDA_VERSION ||
        is_known_form(lookup, name, found, flags))
        return hook_thunk(hook, found);
    return hook->flags & MAKES_NOTHING ? found : cuda_unknown_form(hook->api.name, version, found);
}
