/* Reads a ledger: a live one, one that was left by a kill, or one that has been written over.
 * Nothing in it is trusted. What cannot be read is left out, and the report says so. */
#pragma once

#include "shared/ledger.h"
#include "tool/base/memory.h"
#include "tool/model/model.h"
#include "tool/symbols/symbols.h"

/* Reads and checks the header alone. Returns NULL, or why this is no ledger of this version. */
const char *ledger_read_header(int descriptor, struct ledger_header *header);

/* Whether the program that writes this ledger is still running. */
bool ledger_is_live(int descriptor, const struct ledger_header *header);

/* Takes a private copy, in which every record is whole. On failure returns NULL, and says why. */
struct ledger_copy *ledger_copy_take(int descriptor, const char **error);
void ledger_copy_free(struct ledger_copy *copy);
const struct ledger_header *ledger_copy_header(const struct ledger_copy *copy);

struct read_options {
    uint64_t since_serial; /* only records from this one on count as live */
    const char *mine;      /* in place of the program's GPULEAK_MINE; or NULL */
};

/* Makes a report of the facts: all but its reason, number and samples, and the conclusions. Its
 * time is that of the last event. */
struct report *ledger_read(const struct ledger_copy *copy, struct symbols *symbols,
                           struct read_options options);

/* A site's history, in the report's arena. `past` is its LEDGER_HISTORY, or NULL. */
struct history ledger_read_history(struct report *report, const struct ledger_site *site,
                                   const struct ledger_history *past);

/* Returns a LEDGER_STRING of a ledger file, to be freed; "" if there is none at `ref`. */
char *ledger_read_string(int descriptor, ledger_ref ref);
struct text ledger_read_bytes(int descriptor, ledger_ref ref); /* the same, with any NULs in it */

/* Follows a live ledger, so that modules are opened before they can be replaced, and addresses are
 * looked up before anyone waits for them. Start it zeroed. */
struct ledger_follower {
    uint64_t modules_end, stacks_end; /* how far each job has come */
};

void ledger_follow_modules(struct ledger_follower *follower, int descriptor, uint32_t used,
                           struct symbols *symbols);

/* Looks up one more stack. Returns false when it has caught up with the modules. */
bool ledger_follow_stack(struct ledger_follower *follower, int descriptor, struct symbols *symbols);
