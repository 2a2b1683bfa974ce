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

#include "ledger/layout.h"
#include "options/options.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A wrapped call's name, as the user writes it. Define one per call, with static storage. */
struct api {
    const char *name;
    uint16_t site_flags;
    bool is_timed; /* it allocates or frees memory, so its time is wanted for `churn` */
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
    SCOPE_CUDA_GL_BUFFER,
    SCOPE_CUDA_GRAPHICS_MAPPING,
    SCOPE_OPENCL_OBJECT,
    SCOPE_OPENCL_POINTER,
    SCOPE_OPENCL_SVM_MAPPING,
    SCOPE_POOL_BLOCK,
    SCOPE_COUNT,
    SCOPE_PARENT =
        SCOPE_COUNT, /* unique within its parent, and the same handle may be made twice */
};

struct key {
    uint64_t handle;
    enum scope scope;
};

struct call {
    struct thread_state *thread; /* NULL when this call is not to be recorded */
    struct api *api;
    uint64_t subject;
    uint64_t serial; /* of the newest record when the call began */
    uint64_t start_ns;
    struct call *outer;
};

struct creation {
    struct key key;
    enum kind kind;
    enum memory memory;
    uint64_t bytes;
    uint16_t device;     /* from recorder_device, or 0: then that of the parent or `beside` */
    uint16_t site_flags; /* beyond those of the api */
    struct key parent;   /* what it keeps alive; a handle of 0 for nothing */
    struct key beside;   /* another handle on the same device */
    ledger_ref context;  /* from record_find: what ends it by record_end_context */
    ledger_ref site;     /* from record_site, when it was asked for somewhere else; or 0 */
    bool is_counted;     /* making a live handle again adds a reference to it */
};

struct failure {
    int error;
    const char *name; /* may be NULL */
};

/* The options, as they were at first use. Does not start the recorder. */
const struct options *recorder_options(void);

/* Makes the ledger and starts the reporter, once per process. Returns whether there is a ledger.
 * call_begin does this. */
bool recorder_start(void);
bool recorder_is_started(void);

/* Raised in each forked child, whose ledger is a new one: a ledger_ref that was cached under
 * another generation is void. Never 0. */
extern uint32_t recorder_generation;

/* `subject` is the handle that the call acts on, or 0. A call nested in the same call on the same
 * subject (through another interposer, say) is not recorded a second time. */
void call_begin(struct call *call, struct api *api, uint64_t subject);
void call_end(struct call *call);

void record_create(struct call *call, const struct creation *creation);
void record_retain(struct call *call, struct key key);

/* Returns whether the handle was known. */
bool record_release(struct call *call, struct key key);

/* The ledger's one copy of these bytes, as the part of an entry after its head. 0 without room. */
ledger_ref record_intern(enum ledger_type type, const void *bytes, size_t size);
ledger_ref record_string(const char *text);

/* Adds a NOTE_BLIND or NOTE_REMARK, once for each text. */
void record_text_note(enum ledger_note_type type, const char *text);

/* For gpuleak.h. Each does nothing before the recorder has started, but a phase is remembered. */
void record_phase(const char *name);
bool record_label(uint64_t handle, const char *label); /* whether the handle is live */
bool record_keep(uint64_t handle);
uint64_t record_mark(void);
/* What was made after `mark` and is live, apart from what is kept or is the runtime's own. */
void record_live_since(uint64_t mark, uint64_t *count, uint64_t *bytes);
/* Asks for a report of what was made after `mark` (of everything, if that is 0), and waits. */
void recorder_snapshot(uint64_t mark);
