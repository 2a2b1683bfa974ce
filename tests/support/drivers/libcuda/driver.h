/* A stand-in for libcuda.so.1: it keeps the driver's books, and runs no kernels.
 *
 * It has two devices of 16 GiB (STANDIN_CUDA_MEMORY gives another size, in bytes). Device addresses
 * cannot be read or written, unless they are managed. With STANDIN_CUDA_JETSON it says that the CPU
 * may not touch those either. A handle that is freed is the next to be given out. The gpu suite
 * runs the same tests on a real driver, which is what keeps this one honest. */
#pragma once

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

/* Declares every version of each call under its own name. */
#define __CUDA_API_VERSION_INTERNAL // NOLINT(bugprone-reserved-identifier,cert-dcl*)
#define CUDA_ENABLE_DEPRECATED
#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>
#include <uthash.h>

enum { DEVICE_COUNT = 2, PAGE_BYTES = 2 << 20 };

enum type {
    /* The handle is a device address. */
    DEVICE_MEMORY,
    POOL_MEMORY,
    GRAPH_MEMORY,
    IPC_MEMORY,
    IMPORTED_MEMORY,
    ADDRESS_RANGE,
    /* The handle is chosen by the caller of object_add. */
    PINNED_MEMORY,
    MANAGED_MEMORY,
    REGISTERED_MEMORY,
    MAPPING,
    TEXTURE,
    SURFACE,
    /* The handle is the object's own address. */
    CONTEXT,
    GREEN_CONTEXT,
    PHYSICAL_MEMORY,
    POOL,
    ARRAY,
    MIPMAP,
    STREAM,
    EVENT,
    GRAPH,
    GRAPH_NODE,
    GRAPH_EXEC,
    MODULE,
    LIBRARY,
    LINK_STATE,
    EXTERNAL_MEMORY,
    EXTERNAL_SEMAPHORE,
    GRAPHICS_RESOURCE,
    EGL_CONNECTION,
};

/* Every kernel has these parameters, as scenario.h's does. */
struct arguments {
    uint32_t count;
    uint64_t pointer;
    uint64_t structure[3];
};

struct node {
    CUgraphNodeType type;
    CUdeviceptr address; /* that it allocates, frees or fills */
    union {
        struct {
            CUfunction function;
            struct arguments values;
            void *pointers[3];
        } kernel;
        CUDA_MEMCPY3D copy;
        CUgraph child;
    };
};

struct object_key {
    uint64_t handle;
    uint64_t type;
    const struct object *scope; /* the context of a texture or a surface */
};

struct object {
    struct object_key key;
    uint64_t slot;
    struct object *context; /* which ends it; may be NULL */
    struct object *parent;  /* a block's pool, a mapping's memory, a capturing stream's graph */
    struct object *next;    /* among a graph's nodes, or the free objects */
    CUdevice device;
    size_t bytes;
    size_t charged; /* against its device's memory */
    unsigned references;
    union {
        struct {
            size_t used, release_threshold;
        } pool;
        struct {
            CUstreamCaptureStatus status;
            CUstreamCaptureMode mode;
        } capture;
        struct node node;
        unsigned mappings;    /* of physical memory */
        bool frees_on_launch; /* an exec */
        uint64_t origin;      /* which export a block, or an IPC mapping, is */
    };
    UT_hash_handle hh;
};

#define TRY(call)                  \
    do {                           \
        CUresult failure = (call); \
        if (failure)               \
            return failure;        \
    } while (0)

#define NEED(condition, error) TRY((condition) ? CUDA_SUCCESS : CUDA_ERROR_##error)

/* Begins a call: holds the driver's one lock until the call returns, or returns its error. */
#define ENTER()                                                             \
    __attribute__((cleanup(driver_unlock))) CUresult state = driver_lock(); \
    TRY(state)

#define ENTER_CONTEXT() \
    ENTER();            \
    TRY(context_check())

#define ENTER_DEVICE(device) \
    ENTER();                 \
    NEED((device) >= 0 && (device) < DEVICE_COUNT, INVALID_DEVICE)

/* Declares `name`, the object of that handle. */
#define ENTER_OBJECT(name, type, handle)                                \
    ENTER();                                                            \
    struct object *const name = object_find(type, (uintptr_t)(handle)); \
    NEED(name, INVALID_VALUE)

/* What stream 0 means in a _ptsz call. */
#define PER_THREAD(stream) ((stream) ? (stream) : CU_STREAM_PER_THREAD)

#pragma GCC visibility push(hidden)

CUresult driver_lock(void);
void driver_unlock(const CUresult *state);

/* The rest needs the lock. */
extern struct object *objects;

/* On the current device. `context` may be NULL; `handle` counts only for types that need one. */
struct object *object_add(enum type type, struct object *context, uint64_t handle);
struct object *object_find(enum type type, uint64_t handle);
struct object *object_containing(enum type type, CUdeviceptr address);
void object_remove(struct object *object);

/* For calls that only make or end an object of the current context. These take the lock. */
CUresult create_plain(enum type type, void *handle);
CUresult destroy_plain(enum type type, uint64_t handle);

size_t device_free_bytes(CUdevice device);
void object_charge(struct object *object, size_t bytes);

CUresult context_check(void);
struct object *context_current(void);

/* The graph that the stream is being captured into, or NULL. */
struct object *capture_graph(CUstream stream);
/* A call that is barred during a capture: fails, and spoils the capture. */
CUresult capture_forbid(void);
struct object *graph_append(struct object *graph, CUgraphNodeType type, CUdeviceptr address);
struct object *graph_add_kernel(struct object *graph, CUfunction function, void **arguments);
struct object *graph_add_allocation(struct object *graph, size_t bytes);
struct object *graph_add_free(struct object *graph, CUdeviceptr address);

/* Frees whatever cuMemFree can. */
CUresult memory_free(CUdeviceptr address);
void pool_free(struct object *block);
void pools_trim(void);

#pragma GCC visibility pop

/* These are declared by headers that need those of OpenGL and EGL. */
CUresult cuGraphicsGLRegisterBuffer(CUgraphicsResource *resource, unsigned buffer, unsigned flags);
CUresult cuGraphicsGLRegisterImage(CUgraphicsResource *resource, unsigned image, unsigned target,
                                   unsigned flags);
CUresult cuGraphicsEGLRegisterImage(CUgraphicsResource *resource, void *image, unsigned flags);
CUresult cuEGLStreamConsumerConnect(void **connection, void *stream);
CUresult cuEGLStreamConsumerDisconnect(void **connection);
CUresult cuEGLStreamProducerConnect(void **connection, void *stream, int width, int height);
CUresult cuEGLStreamProducerDisconnect(void **connection);
