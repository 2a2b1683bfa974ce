/* What is known of other people's code: how to tell it from the user's, and what it keeps. */
#pragma once

#include "tool/model/model.h"

enum library_role {
    ROLE_NONE,
    ROLE_TOOLKIT,   /* one of NVIDIA's: it keeps some things for good */
    ROLE_FRAMEWORK, /* it manages the lifetime of all that it makes */
    ROLE_BINDING,   /* what it makes is the user's, but for the kinds that it caches */
};

/* All that the command knows of one library. Other code asks for a trait, and never for a name. */
struct library {
    const char *name;
    enum library_role role;
    const char *const *paths;     /* patterns of its modules and Python files */
    const char *const *functions; /* of its functions, for Java and for static linking */
    uint64_t cached_kinds;        /* of a binding, as bits */
    uint64_t bounded_kinds;       /* as bits: those of which it makes a fixed set, all at once */

    /* Its pool. */
    const char *const *pool;  /* patterns of the paths and functions through which it grows */
    bool pool_has_bins;       /* where it is stripped, the sizes that it asks for give it away */
    bool pools_all_buffers;   /* every buffer goes through it, whether it is on or not */
    unsigned most_pending;    /* of those, so many may await a release that never comes */
    const char *pool_advice;  /* the one setting that shows what is inside */
    const char *block_api;    /* under which the recorder notes its blocks */
    const char *block_advice; /* for blocks that leak */

    /* A function that frees old blocks only when it is next asked for a new one. */
    const char *late_allocator;
    unsigned late_allocator_frames; /* between it and the driver, where the library is stripped */
    const char *late_advice;
};

enum origin {
    ORIGIN_SYSTEM,  /* the C library, an interpreter, a GPU runtime, a toolkit's header */
    ORIGIN_KNOWN,   /* a library of the table */
    ORIGIN_PACKAGE, /* something else that was installed */
    ORIGIN_OWN,
};

/* A call of a toolkit library that makes a handle. */
struct handle_call {
    const char *const *functions; /* patterns */
    const char *library;
    const char *destroy;
};

struct frame_facts {
    enum origin origin;
    const struct library *library; /* or NULL */
    const struct handle_call *handle;
    bool in_pool;
    bool is_runtime_call;    /* cudaMalloc, or another function that is named like it */
    bool is_runtime_wrapper; /* one of the C++ overloads in cuda_runtime.h */
};

/* This compares many strings: cache its result. */
struct frame_facts facts_of_frame(const struct frame *frame);

/* The library that a site belongs to. For none, one whose name is "" and that has no traits. */
const struct library *library_of_site(const struct site *site);

/* NULL for a function that makes no handle. */
const struct handle_call *handle_call_named(const char *function);

static inline uint64_t kind_bit(enum kind kind) {
    return UINT64_C(1) << kind;
}
