/* What is known of other people's code: how to tell it from the user's, and what it keeps. */
#pragma once

#include "tool/model/model.h"

enum library_role {
    ROLE_TOOLKIT,   /* one of NVIDIA's: it keeps some things for good */
    ROLE_FRAMEWORK, /* it manages the lifetime of all that it makes */
    ROLE_BINDING,   /* what it makes is the user's, but for the kinds that it caches */
};

struct library {
    const char *name;
    enum library_role role;
    const char *paths;       /* marks (see names.h) of its modules and Python files */
    const char *functions;   /* marks of its functions, for Java and for static linking */
    const char *pool;        /* marks of the paths and functions through which its pool grows */
    const char *pool_advice; /* the one setting that shows what is inside */
    uint64_t cached_kinds;   /* of a binding, as bits */
    uint64_t bounded_kinds;  /* as bits: those of which it makes a fixed set, all at once */
};

enum origin {
    ORIGIN_SYSTEM,  /* the C library, an interpreter, a GPU runtime, a toolkit's header */
    ORIGIN_KNOWN,   /* a library of the table */
    ORIGIN_PACKAGE, /* something else that was installed */
    ORIGIN_OWN,
};

/* A call of a toolkit library that makes a handle. */
struct handle_call {
    const char *functions; /* marks */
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

/* Each gives NULL for a name that is not in its table. */
const struct library *library_named(const char *name);
const struct handle_call *handle_call_named(const char *function);

static inline uint64_t kind_bit(enum kind kind) {
    return UINT64_C(1) << kind;
}
