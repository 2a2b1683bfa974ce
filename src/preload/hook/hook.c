#include "preload/hook/hook.h"

#include "preload/base/compiler.h"
#include "preload/hook/blind.h"

#include <string.h>

#ifndef WITH_CUDA
struct hook *const cuda_hooks[] = {NULL};
struct hook *const cuda_runtime_hooks[] = {NULL};
#endif

UNSANITIZED static bool is_capital(char letter) {
    return letter >= 'A' && letter <= 'Z';
}

/* A sanitizer looks up strcmp through our dlsym before it can run its own, so the names of libc
 * must be turned away without it. */
UNSANITIZED static struct hook *const *table_for(const char *name) {
    if (name[0] == 'c' && name[1] == 'l' && is_capital(name[2]))
        return opencl_hooks;
    if (name[0] != 'c' || name[1] != 'u')
        return NULL;
    if (is_capital(name[2]))
        return cuda_hooks;
    return name[2] == 'd' && name[3] == 'a' ? cuda_runtime_hooks : NULL;
}

UNSANITIZED struct hook *hook_named(const char *symbol) {
    for (struct hook *const *row = table_for(symbol); row && *row; row++)
        if (strcmp((*row)->symbol, symbol) == 0)
            return *row;
    return NULL;
}

static void *claim(struct hook *hook, void *real, bool from_unloaded) {
    for (int i = 0; i < HOOK_THUNKS; i++) {
        void *holder = atomic_load(&hook->reals[i]);
        if (holder != real && (!holder || (from_unloaded && !module_at((uintptr_t)holder))) &&
            atomic_compare_exchange_strong(&hook->reals[i], &holder, real))
            holder = real;
        if (holder == real)
            return hook->thunks[i];
    }
    return NULL;
}

void *hook_thunk(struct hook *hook, void *real) {
    const struct module *module = hook && real ? module_at((uintptr_t)real) : NULL;
    if (!hook || !real || (module && module->is_ours))
        return real;
    void *thunk = claim(hook, real, false);
    if (!thunk)
        thunk = claim(hook, real, true);
    if (!thunk)
        blind_spot(BLIND_TOO_MANY_COPIES, hook->symbol, 0);
    return thunk ? thunk : real;
}
