/* A hook is one wrapped function. A program reaches it through our export, or through a thunk that
 * we hand out in place of the pointer that it looked up. Each thunk forwards to exactly the pointer
 * that it replaced, since one name can stand for several: a loader's, a vendor's, a second
 * runtime's. wrapper.h makes all of these from a row of an API's table. */
#pragma once

#include "preload/hook/binding.h"
#include "preload/hook/bracket.h"

enum { HOOK_THUNKS = 4 };

enum hook_flag {
    TIMED = 1,         /* it allocates or frees memory */
    PER_THREAD = 2,    /* stream 0 means the per-thread default stream */
    MAKES_NOTHING = 4, /* nor ends anything: counts are exact without it */
    INLINED = 8, /* its body is in each thunk, and so can end in a jump to the real function */
};

struct hook {
    struct api api;
    struct bindings exported;
    void *_Atomic reals[HOOK_THUNKS];
    void *thunks[HOOK_THUNKS];
    const char *symbol;
    int since; /* the first CUDA version for which cuGetProcAddress gives this symbol */
    unsigned flags;
};

/* Each ends with NULL. */
extern struct hook *const opencl_hooks[], *const cuda_hooks[], *const cuda_runtime_hooks[];

/* The hook with exactly this symbol, or NULL. Safe before any constructor has run. */
struct hook *hook_named(const char *symbol);

/* What to give the program in place of `real`. It is `real` itself for NULL, for a NULL hook, and
 * for a pointer that is already ours. */
void *hook_thunk(struct hook *hook, void *real);
