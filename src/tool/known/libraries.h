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
    bool runs_models;            /* what it makes is the user's data, and no workspace of its own */
    bool any_call_makes_handles; /* it exports no names for the calls that do */
    bool releases_once; /* its objects refuse a second release, so none that fails is the user's */

    /* A part of the name of the file in which it records CUDA graphs by itself; and what to do when
     * those pile up. */
    const char *graph_recorder, *graph_advice;

    const char *const *stream_calls; /* patterns of the frames that make the user's own events */
    const char *const *bare_calls;   /* of those that return a handle which no object owns */
    /* A part of the name of the file of its arrays, if each keeps a few events of its own. */
    const char *array_file;

    /* Its pool. */
    const char *const *pool; /* patterns of the paths and functions through which it grows */
    const char
        *pool_advice; /* for when we cannot see into it: the setting that shows what is inside */
    const char *reserve_advice; /* for a reserve that is far more than is in use */
    const char *cap_setting;    /* what limits its size */
    uint64_t pool_kinds;  /* as bits: what it keeps beside each block, which is never the user's */
    bool reports_failure; /* the recorder hears when the pool itself gives up */
    bool user_frees_blocks; /* a block that is live at exit was forgotten */

    /* Its blocks. The recorder's hook names the pool as this library is named. */
    const char *block_noun;
    bool has_several_paths;      /* to the hook, which would make several sites of one call */
    const char *block_advice;    /* how to keep a value without its block */
    const char *block_call;      /* what made one, where the stack does not say */
    const char *package;         /* as Python code writes it */
    const char *layer_call;      /* a method that says more than the call that led to it */
    const char *const *plumbing; /* patterns of Python functions that say nothing */
    /* Of those that make one block for each of a model's parameters: its weights, or an optimizer's
     * state. */
    const char *const *weight_calls, *const *optimizer_calls;
    const char *const *cache_files;     /* of the files that make caches of keys and values */
    const char *const *workspace_calls; /* of the functions that take a workspace from its pool */
    const char *binding_prefix;         /* of the native functions behind Python's names */
    const char *array_class;
    const char *const *methods; /* patterns of the names that belong to that class */

    /* A cache that it keeps of another library's objects. */
    const char *cached_library, *cache_advice;
    /* The attribute in which it queues what the program has let go of. */
    const char *release_queue, *queue_advice;
    unsigned most_queued; /* so many of a line's blocks may be live when the program keeps one */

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

/* For none, these give one whose name is "" and that has no traits. */
const struct library *library_named(const char *name);
const struct library *library_of_site(const struct site *site);

/* Whether its library keeps only so many of these: in all, or for each array. */
bool site_is_bounded_by_library(const struct site *site);

/* Whether these are events or streams that it made for its own work, and not on request. */
bool site_serves_its_library(const struct site *site);

/* Whether one of the frames inside the user's innermost has a function that matches. `patterns` may
 * be NULL. */
bool site_is_made_in(const struct site *site, const char *const *patterns);

/* Whether the frame that the user's innermost one calls matches. `patterns` may be NULL. */
bool site_is_called_through(const struct site *site, const char *const *patterns);

/* By its name without a namespace. A pool has the address of every block, and keeps none alive. */
bool is_pool_class(const char *name);

/* NULL for a function that makes no handle. */
const struct handle_call *handle_call_named(const char *function);

static inline uint64_t kind_bit(enum kind kind) {
    return UINT64_C(1) << kind;
}
