/* What the wrappers tell the recorder. Every function here is thread-safe, leaves errno alone, and
 * takes no lock that it holds on return. When the recorder has no room it counts what it dropped.
 *
 * A wrapper brackets the real call:
 *
 *     struct call call;
 *     call_begin(&call, &api, handle_or_0);
 *     result = real(...);
 *     record_create(&call, ...);   // or record_release, record_retain, record_failure...
 *     call_end(&call);
 *
 * The record is changed after the real call, so a failed call changes nothing. By then another
 * thread may have been given the same address: its creation retires the old record, and the late
 * release leaves alone any record that is newer than its own call. */
#pragma once

#include "preload/base/startup.h"
#include "preload/store/store.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A wrapped call's name, as the user writes it. Define one per call, with static storage. */
struct api {
    const char *name;
    enum gpu_api gpu_api;
    bool is_timed;         /* it allocates or frees memory, so its time is wanted for `churn` */
    _Atomic uint8_t timer; /* its place in each thread's `quick_streaks`; 0 until it is timed */
    _Atomic uint64_t cached_ref;
};

/* Handles are unique only within a scope. */
enum scope {
    SCOPE_CUDA_MEMORY = 1,
    SCOPE_CUDA_REGISTERED,
    SCOPE_CUDA_PHYSICAL,
    SCOPE_CUDA_MAPPING,
    SCOPE_CUDA_RANGE,
    SCOPE_CUDA_OBJECT,
    SCOPE_CUDA_CONTEXT,
    SCOPE_CUDA_TEXTURE,
    SCOPE_CUDA_SURFACE,
    SCOPE_CUDA_OLD_GL_BUFFER,
    SCOPE_CUDA_GRAPHICS_MAPPING,
    SCOPE_OPENCL_OBJECT,
    SCOPE_OPENCL_POINTER,
    SCOPE_OPENCL_SVM_MAPPING,
    SCOPE_DESCRIPTOR,
    /* The frameworks'. A pool may lie in a block of another, at the same address. */
    SCOPE_POOL_BLOCK,
    SCOPE_LAST_POOL_BLOCK = SCOPE_POOL_BLOCK + 7,
    SCOPE_OWN_BLOCK, /* from gpuleak.h, where a block may start at the address of one around it */
    SCOPE_PARENT, /* unique within its parent, where the same handle may be live many times over */

    /* For record_remember and record_device: these hold no records. */
    SCOPE_CUDA_DEVICE,
    SCOPE_CUDA_MAPPED_PAGES,
    SCOPE_MAPPED_AT,
    SCOPE_CUDA_GRAPH_SITE,
    SCOPE_CUDA_CAPTURE,
    SCOPE_CUDA_CODE,
    SCOPE_OPENCL_DEVICE,
    SCOPE_DESCRIPTORS_FILE,
    SCOPE_KERNEL_ARGUMENT,
    SCOPE_OBJECTS_HANDLE,
    SCOPE_PART_OF_HANDLE,
    SCOPE_REPLAY_STEP,
    SCOPE_TIMELINE,
};

#define SCOPE_BIT(name) (1 << SCOPE_##name)

/* What the recorder may ask about a scope. Each is the set of the scopes whose handles are so. */
enum scope_trait {
    IS_ADDRESS = SCOPE_BIT(CUDA_MEMORY) | SCOPE_BIT(CUDA_REGISTERED) | SCOPE_BIT(OPENCL_POINTER),
    /* The driver chose the address, so a pointer into the block is taken to hold it. */
    IS_ALLOCATED_ADDRESS = SCOPE_BIT(CUDA_MEMORY),
    /* Any integer in the program might equal it. */
    IS_SMALL_NUMBER = SCOPE_BIT(DESCRIPTOR) | SCOPE_BIT(CUDA_TEXTURE) | SCOPE_BIT(CUDA_SURFACE),
    /* Commands name it exactly, so the table of handles finds it, without a search by address. */
    IS_FOUND_BY_HANDLE = SCOPE_BIT(OPENCL_OBJECT),
    /* Another record has the same address, and outlives it. */
    SHARES_ITS_ADDRESS = SCOPE_BIT(OPENCL_SVM_MAPPING),
};

/* A record's scope may also be its parent's place in the ledger, which has no traits. */
static inline bool scope_has(uint32_t scope, enum scope_trait trait) {
    return scope < SCOPE_POOL_BLOCK && trait >> scope & 1;
}

struct key {
    uint64_t handle;
    enum scope scope;
};

/* A pool that hands out blocks from inside its own allocations. Define each with static storage. */
struct pool {
    struct api api; /* its name, which tool/known has too */
    enum scope scope;
    bool is_on_host;
    bool is_unhooked;
};

struct call {
    struct thread_state *thread; /* NULL when this call is not to be recorded */
    struct api *api;
    uint64_t subject;
    uint64_t serial; /* of the newest record when the call began */
    uint64_t start_ns, end_ns;
    struct call *outer;
    const void *real;   /* the function that the wrapper forwards to */
    int *errno_address; /* the thread's, which is otherwise a call away */
};

/* A runtime's call in progress: what the driver does inside it goes under its name. */
struct front {
    struct api *api;
    struct front *outer;
    bool is_explained; /* the driver has seen the release, and its outcome is recorded */
};

extern THREAD_LOCAL struct front *current_front;

struct creation {
    struct key key;
    enum kind kind;
    enum memory memory;
    uint64_t bytes;
    uint16_t device; /* from record_device, or 0 for that of the parent */
    uint8_t site_flags;
    uint16_t record_flags;
    uint64_t address;  /* of borrowed memory */
    struct key parent; /* what it keeps alive; a handle of 0 for nothing */
    struct key beside; /* a handle whose device, if it is known, is the better answer */
    uint32_t context;  /* what ends it, through record_end_context; or 0 */
    ledger_ref site;   /* from record_site, when it was asked for somewhere else; or 0 */
    bool is_counted;   /* making a live handle again adds a reference to it */
};

struct failure {
    const char *name; /* may be NULL */
    int error;
    bool lacks_context;
};

/* The quick start of a call: it returns false, and does nothing, unless this thread has recorded
 * before and the call is neither nested nor to be timed. hook/bracket.h has the whole of it. */
bool call_try_enter(struct call *call, struct api *api, uint64_t subject);
/* The same for any call, once the recorder is started. */
void call_enter(struct call *call, struct api *api, uint64_t subject);
void call_end(struct call *call);

void record_create(struct call *call, const struct creation *creation);
void record_retain(struct call *call, struct key key);

/* Returns whether the handle was known. */
bool record_release(struct call *call, struct key key);

/* The same for a pool's block, in less time. */
void record_release_block(struct call *call, struct key key);

/* Releases the newest record of a handle that was made with SCOPE_PARENT. */
void record_release_within(struct call *call, struct key parent, uint64_t handle);

/* Releases every handle of the scope in [start, start + bytes). It looks at all records. */
void record_release_range(struct call *call, struct key start, uint64_t bytes);

/* The serial of a live handle's record; 0 if there is none. */
uint64_t record_serial(struct call *call, struct key key);

/* Clears flags of a record, if it has this serial or `serial` is 0. It may end as a result. */
void record_clear_flags(struct call *call, struct key key, uint64_t serial, uint16_t flags);

/* Ends all that was made with this `context` before the call began. */
void record_end_context(struct call *call, uint32_t context);

/* The site that record_create would use, for a creation that takes effect later; 0 without room. */
ledger_ref record_site(struct call *call, const struct creation *creation);

/* Gives an imported handle the size that was not known when it was made. */
void record_imported_size(struct call *call, struct key key, uint64_t bytes);

/* The program's references to a handle; 0 if it is not live. */
uint32_t record_references(struct call *call, struct key key);

/* What a handle keeps alive; a handle of 0 for nothing. */
struct key record_parent(struct call *call, struct key key);

/* When the real call returned. Only for a call that is being recorded. */
uint64_t call_time(struct call *call);

#define KIND_BIT(name) (UINT64_C(1) << KIND_##name)

/* `kinds` has the KIND_BIT of each kind that this call is meant to release. */
void record_failed_release(struct call *call, struct key key, uint64_t kinds,
                           struct failure failure);

/* For before a release that may crash on a dead handle. Returns the note, if it made one, which
 * record_withdraw takes back when the call returns an error that says more. */
ledger_ref record_if_second_release(struct call *call, struct key key);
void record_withdraw(ledger_ref note);

/* Notes it, and has it reported at once, unless another has just been. */
void record_allocation_failure(struct call *call, uint64_t bytes, struct failure failure);

/* Notes it without a report: a program may catch its framework's error, and go on. */
void record_pool_failure(struct call *call, uint64_t bytes);

/* Says that every block of this pool will be seen; or that its library is loaded, and none will. It
 * may be called before the recorder starts. */
void record_pool_hook(struct pool *pool, bool has_taken);

/* Whether this thread's last allocation was of host memory, and came after record_last_serial gave
 * `serial`. */
uint64_t record_last_serial(void);
bool record_took_host_memory_since(uint64_t serial);

/* The calling thread is the program's main one in all but name, and is not to count as ended. */
void thread_lasts_to_the_exit(void);

/* The calling thread's Python or Java stack, and a way to let it stand in for that of a thread
 * which has none. 0 is no stack. */
ledger_ref record_script_stack(struct call *call);
void record_lend_script_stack(struct call *call, ledger_ref stack);

/* The calling thread is about to run a step of backward(). If it has no script stack, it is the
 * framework's own thread for that. */
void record_backward_step(struct call *call);
bool thread_runs_backward(void);

/* The driver's own figure changed by so much as this handle was made. The other figure is a
 * graph's: see `captured_bytes` in the ledger. */
void record_driver_bytes(struct call *call, struct key key, int64_t bytes, uint64_t captured_bytes);

/* A small map for the wrappers' own use. A value of 0 stands for none. */
void record_remember(struct call *call, struct key key, uint32_t value);
uint32_t record_recall(struct call *call, struct key key);
/* The same without a call, once the recorder has started. */
uint32_t record_recall_at_once(struct key key);

/* Which handle a library's object stands for, where the object cannot be asked. 0 is none. These
 * need no call. */
void record_object_handle(uint64_t object, uint64_t handle);
uint64_t record_handle_of_object(uint64_t object);

/* Adds a device, once for each key, and returns its number, which record_recall gives too. A
 * negative ordinal stands for the next free one. */
uint16_t record_device(struct call *call, struct key key, const struct ledger_device *device);

/* The number of an API's device with this ordinal; 0 before anything has been made on it. */
uint16_t recorder_device(enum gpu_api api, int ordinal);

/* Only from within a call that is being recorded. */
void record_overhead(enum overhead overhead, int64_t change);
uint64_t record_live_bytes(void);
/* What the driver's own figure is known to have in it. It looks at all sites' records. */
uint64_t record_explained_bytes(void);

/* For gpuleak.h. Each does nothing before the recorder has started, but a phase is remembered. */
void record_phase(const char *name);
bool record_label(uint64_t handle, const char *label); /* whether the handle is live */
bool record_keep(uint64_t handle);
uint64_t record_mark(void);
/* What was made after `mark` and is live, apart from what is kept or is the runtime's own. */
void record_live_since(uint64_t mark, uint64_t *count, uint64_t *bytes);
/* The part of that count which the reporter calls a leak. See request_check for `text`. */
uint64_t recorder_check(uint64_t mark, char *text, size_t size);
void recorder_snapshot(void); /* waits for the report */
/* The most by which the bytes in use have risen since the last call, which starts the measuring. */
uint64_t record_take_peak(void);
/* Says that Python's `file` is a notebook's cell. */
void record_cell(const char *file, int number, const char *source);
