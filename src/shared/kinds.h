/* The vocabulary that the recorder, the ledger and every report share. The quoted names are public:
 * they appear in JSON reports, so a row may be added but never renamed. */
#pragma once

/* X(constant, name) */
#define KINDS(X)                              \
    X(BUFFER, "buffer")                       \
    X(IMAGE, "image")                         \
    X(SUB_BUFFER, "sub-buffer")               \
    X(PIPE, "pipe")                           \
    X(SVM, "svm")                             \
    X(USM, "usm")                             \
    X(DEVICE, "device")                       \
    X(PINNED, "pinned")                       \
    X(REGISTERED, "registered")               \
    X(MANAGED, "managed")                     \
    X(ARRAY, "array")                         \
    X(VIRTUAL, "virtual")                     \
    X(GRAPH_MEMORY, "graph-memory")           \
    X(IPC_MEMORY, "ipc-memory")               \
    X(EXTERNAL_MEMORY, "external-memory")     \
    X(POOL_BLOCK, "pool-block")               \
    X(MAPPING, "mapping")                     \
    X(ADDRESS_RANGE, "address-range")         \
    X(EVENT, "event")                         \
    X(STREAM, "stream")                       \
    X(QUEUE, "queue")                         \
    X(CONTEXT, "context")                     \
    X(PROGRAM, "program")                     \
    X(KERNEL, "kernel")                       \
    X(SAMPLER, "sampler")                     \
    X(SUB_DEVICE, "sub-device")               \
    X(COMMAND_BUFFER, "command-buffer")       \
    X(SEMAPHORE, "semaphore")                 \
    X(GRAPH, "graph")                         \
    X(GRAPH_EXEC, "graph-exec")               \
    X(MODULE, "module")                       \
    X(LIBRARY, "library")                     \
    X(LINK_STATE, "link-state")               \
    X(TEXTURE, "texture")                     \
    X(SURFACE, "surface")                     \
    X(POOL, "pool")                           \
    X(GRAPHICS_RESOURCE, "graphics-resource") \
    X(EGL_STREAM, "egl-stream")               \
    X(DESCRIPTOR, "descriptor")               \
    X(HANDLE, "handle") /* a library's handle, such as cuBLAS's: made by the analysis alone */

/* Where a site's bytes are. The first three make up the totals; the others would count twice. */
#define MEMORIES(X)                                                                           \
    X(DEVICE, "device")                                                                       \
    X(HOST, "host")         /* pinned, registered or host-accessible */                       \
    X(MANAGED, "managed")   /* migrates between host and device */                            \
    X(IMPORTED, "imported") /* another process or API owns the bytes */                       \
    X(BORROWED, "borrowed") /* the program's own host memory, which a buffer was made over */ \
    X(POOLED, "pooled")     /* a block inside a pool's segment */                             \
    X(NONE, "none")         /* a view, or an object without a size: always 0 bytes */

/* Why a block is still alive, beyond the path that leads to it. */
#define CAUSES(X)                                                                         \
    X(VARIABLE, "variable")                                                               \
    X(CONTAINER, "container")                                                             \
    X(DICT, "dict") /* a container that only dicts lead into */                           \
    X(VIEW, "view") /* a small part of a tensor keeps all of its block */                 \
    X(AUTOGRAD, "autograd-graph")                                                         \
    X(GARBAGE, "garbage-cycle")                                                           \
    X(EXCEPTION, "exception")                                                             \
    X(LRU_CACHE, "lru-cache")                                                             \
    X(CLOSURE, "closure")                                                                 \
    X(DEFAULT_ARGUMENT, "default-argument")                                               \
    X(HOOK, "hook")                                                                       \
    X(NOTEBOOK, "notebook-output")                                                        \
    X(COMPILE_CACHE, "compile-cache")                                                     \
    X(NATIVE, "native-code")                                                              \
    X(EXPRESSION, "expression") /* a list or dict that has no name yet */                 \
    X(PARAMETERS, "parameters") /* of one model */                                        \
    X(GRADIENTS, "gradients")                                                             \
    X(OPTIMIZER, "optimizer-state")                                                       \
    X(GLOBAL, "native-global")    /* a variable of C or C++ */                            \
    X(OVERWRITTEN, "overwritten") /* it has only the newest block: the others are lost */ \
    X(SHARED_CYCLE, "shared-ptr-cycle")

/* What a holder's container is full of, where that calls for advice of its own. */
#define CONTENTS(X)             \
    X(UNKNOWN, "unknown")       \
    X(MODELS, "models")         \
    X(OPTIMIZERS, "optimizers") \
    X(KV_CACHES, "kv-caches")

#define LANGUAGES(X)    \
    X(NATIVE, "native") \
    X(PYTHON, "python") \
    X(JAVA, "java")

/* Why a release failed, as far as the recorder can tell. */
#define RELEASE_FAULTS(X)                                                                 \
    X(REJECTED, "rejected") /* the right call on a live handle, and the driver said no */ \
    X(SECOND_RELEASE, "second-release")                                                   \
    X(UNKNOWN_HANDLE, "unknown-handle")                                                   \
    X(WRONG_FUNCTION, "wrong-function")                                                   \
    X(NO_CONTEXT, "no-context")

/* Device memory that the driver holds beyond what was asked for, measured by the recorder. */
#define OVERHEADS(X)                  \
    X(CONTEXT, "context")             \
    X(MODULES, "modules")             \
    X(STREAMS, "streams")             \
    X(GRAPHS, "graphs")               \
    X(KERNEL_STACKS, "kernel-stacks") \
    X(POOL_RESERVE, "pool-reserve")   \
    X(FIRST_LAUNCH, "first-launch") /* what else it had taken once a kernel had run */

#define AS_KIND(constant, name) KIND_##constant,
#define AS_MEMORY(constant, name) MEMORY_##constant,
#define AS_CAUSE(constant, name) CAUSE_##constant,
#define AS_CONTENTS(constant, name) CONTENTS_##constant,
#define AS_LANGUAGE(constant, name) LANGUAGE_##constant,
#define AS_FAULT(constant, name) FAULT_##constant,
#define AS_OVERHEAD(constant, name) OVERHEAD_##constant,
#define AS_NAME(constant, name) name,

enum kind { KINDS(AS_KIND) KIND_COUNT };
enum memory { MEMORIES(AS_MEMORY) MEMORY_COUNT };
enum cause { CAUSES(AS_CAUSE) CAUSE_COUNT };
enum contents { CONTENTS(AS_CONTENTS) CONTENTS_COUNT };
enum language { LANGUAGES(AS_LANGUAGE) LANGUAGE_COUNT };
enum release_fault { RELEASE_FAULTS(AS_FAULT) FAULT_COUNT };
enum overhead { OVERHEADS(AS_OVERHEAD) OVERHEAD_COUNT };

/* Whether bytes of this memory belong in the live total and the peak. */
static inline int memory_is_counted(enum memory memory) {
    return memory <= MEMORY_MANAGED;
}
