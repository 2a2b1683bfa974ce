/* Whether this process has a ledger, the lock that guards it, and the entries that are stored once.
 * Unless it says otherwise, each function is thread-safe, and takes the lock itself. */
#pragma once

#include "preload/base/lock.h"
#include "preload/base/modules.h"
#include "preload/store/writer.h"

/* What every recorded call touches, in one cache line. */
struct recorder_state {
    _Alignas(64) struct lock lock; /* never held across a driver call or an unwind */
    ledger_ref free_records;       /* linked by `link` */
    _Atomic uint64_t serial;       /* of the newest record */
};

extern struct recorder_state recorder;

static inline void recorder_lock(void) {
    lock_take(&recorder.lock);
}

static inline void recorder_unlock(void) {
    lock_drop(&recorder.lock);
}

/* Raised in each forked child, whose ledger is a new one: a ledger_ref that was cached under
 * another generation is void. Never 0. */
extern uint32_t recorder_generation;

/* Points at a word that holds recorder_generation once this process has a ledger, and 0 before. The
 * kernel clears it in a child, also in one that was made without fork's handlers. */
extern const _Atomic uint32_t *_Atomic recorder_started;

static inline uint32_t started_generation(void) {
    return atomic_load_explicit(atomic_load_explicit(&recorder_started, memory_order_acquire),
                                memory_order_acquire);
}

static inline bool recorder_is_started(void) {
    return started_generation();
}

/* The process that has tried to make the ledger, whether or not it could; or 0. */
int store_owner(void);

/* The two ends of that attempt. Not thread-safe. */
void store_claim(void);
void store_mark_started(void);

/* For a forked child of a process that had claimed the store. */
void store_forget(void);

/* Whether this is such a child. */
bool recorder_has_inherited_handles(void);

static inline void count_dropped(void) {
    atomic_fetch_add_explicit(&ledger->dropped, 1, memory_order_relaxed);
}

/* The ledger's one copy of these bytes, as the part of an entry after its head. 0 without room. */
ledger_ref record_intern(enum ledger_type type, const void *bytes, size_t size);
ledger_ref record_string(const char *text);
ledger_ref record_module(struct module *module);

/* Under the lock. Adds `count` to the note with this key; NULL without room. */
struct ledger_note *note_add(const struct ledger_note_key *key, uint64_t count);

/* Each notice is kept once. `subject` may be NULL. Does nothing without a ledger. */
void record_notice(enum notice_type type, const char *subject, int number);
