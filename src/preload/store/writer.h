/* The recorder's side of the ledger: making the file, and adding entries to it. Callers serialise
 * everything here; only ledger_at and ledger_ref_of may be used without the recorder's lock. */
#pragma once

#include "preload/base/compiler.h"
#include "shared/ledger.h"

#include <stdbool.h>
#include <stddef.h>

/* NULL until the ledger is made. A forked child does not get the mapping.
 *
 * Only what is in use is mapped, since mlockall and `ulimit -v` count all that is. When the ledger
 * outgrows its view it gets another, twice the size. The older views stay, and show the same pages,
 * so a pointer to an entry is good for ever. But two pointers to one entry may differ: compare
 * their ledger_ref_of. */
extern struct ledger_header *_Atomic ledger;
extern _Atomic size_t ledger_view_size; /* stored after `ledger` */

static inline void *ledger_at(ledger_ref ref) {
    return (char *)atomic_load_explicit(&ledger, memory_order_relaxed) + ref;
}

ledger_ref ledger_ref_in_any_view(const void *entry);

static inline ledger_ref ledger_ref_of(const void *entry) {
    size_t size = atomic_load_explicit(&ledger_view_size, memory_order_acquire);
    size_t offset = (uintptr_t)entry - (uintptr_t)ledger_at(0);
    return UNLIKELY(offset >= size) ? ledger_ref_in_any_view(entry) : (ledger_ref)offset;
}

/* Each of these tries to make the ledger, and returns 0 or an errno. The header is zero but for
 * `version`, `used` and `unlocked`: fill it in, then call ledger_seal. */
int ledger_create_in(const char *folder, const char *name);
int ledger_create_in_private_folder(const char *name);
int ledger_create_in_memory(const char *name);
int ledger_create_unshared(void); /* no reporter can read this one */

void ledger_seal(void);

/* "" unless the ledger is a file with a name. */
const char *ledger_path(void);

/* For a ledger in memory, once: a descriptor for its reporter. Otherwise -1. */
int ledger_take_descriptor(void);

/* Room for an entry, zeroed but for its head; NULL when the ledger cannot grow. Readers see it
 * after ledger_publish, which must come before the next call. */
void *ledger_reserve(enum ledger_type type, size_t size);
ledger_ref ledger_publish(const void *entry);

/* For a forked child. */
void ledger_forget(void);
