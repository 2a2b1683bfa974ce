/* The recorder's side of the ledger: making the file, and adding entries to it. Callers serialise
 * everything here; only ledger_at may be used without the recorder's lock. */
#pragma once

#include "shared/ledger.h"

#include <stdbool.h>
#include <stddef.h>

/* NULL until the ledger is made. The mapping never moves, and a forked child does not get it. */
extern struct ledger_header *ledger;

static inline void *ledger_at(ledger_ref ref) {
    return (char *)ledger + ref;
}

static inline ledger_ref ledger_ref_of(const void *entry) {
    return (ledger_ref)((const char *)entry - (const char *)ledger);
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

/* A new descriptor for a reporter, or -1. For a ledger in memory this works only once. */
int ledger_open_for_reporter(void);

/* Room for an entry, zeroed but for its head; NULL when the ledger cannot grow. Readers see it
 * after ledger_publish, which must come before the next call. */
void *ledger_reserve(enum ledger_type type, size_t size);
ledger_ref ledger_publish(const void *entry);

/* For a forked child. */
void ledger_forget(void);
