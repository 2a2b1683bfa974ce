/* Remembers, for each module that asks, where a name leads. A process can hold two OpenCL loaders
 * or two CUDA runtimes, and each caller must reach its own. */
#pragma once

#include "preload/base/modules.h"

#include <stdatomic.h>
#include <stddef.h>

struct binding {
    uintptr_t start, size; /* of the module that asked; 0 and 0 for code outside any */
    void *_Atomic target;
    _Atomic uint32_t epoch;
    struct binding *next;
};

struct bindings {
    struct binding *_Atomic first;
};

typedef void *binding_resolver(const void *from, const char *name);

/* What `resolve` gives for the module that holds `from`, asked again after any dlclose. */
void *binding_resolve(struct bindings *bindings, const void *from, const char *name,
                      binding_resolver *resolve);

/* The same, without a call; or NULL, if it is not at hand. */
static inline void *binding_known(struct bindings *bindings, const void *from) {
    struct binding *binding = atomic_load_explicit(&bindings->first, memory_order_acquire);
    while (binding && (uintptr_t)from - binding->start >= binding->size)
        binding = binding->next;
    if (!binding || !modules_are_at(atomic_load_explicit(&binding->epoch, memory_order_acquire)))
        return NULL;
    return atomic_load_explicit(&binding->target, memory_order_relaxed);
}

static inline void *binding_target(struct bindings *bindings, const void *from, const char *name,
                                   binding_resolver *resolve) {
    void *target = binding_known(bindings, from);
    return target ? target : binding_resolve(bindings, from, name, resolve);
}

/* Unlike NULL, this answer is remembered: an old driver does not gain a function later. */
#define BINDING_MISSING ((void *)1)

/* The definition in the same library as `real` or, when that is an interposer, the first one; or
 * BINDING_MISSING. */
void *binding_sibling(const void *real, const char *name);

/* Calls a function of the library that `call` was forwarded to, without going through a wrapper.
 * Gives `missing` if the library has no such function. */
#define ASK(call, missing, function, ...)                                        \
    __extension__({                                                              \
        static struct bindings siblings;                                         \
        __typeof__(&function) sibling =                                          \
            binding_target(&siblings, (call)->real, #function, binding_sibling); \
        (void *)sibling != BINDING_MISSING ? sibling(__VA_ARGS__) : (missing);   \
    })
