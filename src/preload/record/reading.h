/* Decides for how long commands are read for their use of blocks: see `reads_until` in the ledger.
 *
 * Reading starts when enough blocks for a pile are watched. It goes on for as long as they come
 * from enough readings of the work clock for one, and otherwise only until the newest has had its
 * chance to settle: most programs have a few that they never use. Use in the pause is unseen.
 *
 * All but reading_has_blocks is under the recorder's lock. */
#pragma once

#include "shared/ledger.h"

#include <stdbool.h>

/* A block settles, and is watched no longer, if it is used when the work clock has come several
 * times as far as at its birth. A run's first blocks must also outlast a long first step. */
static inline uint64_t settling_work(uint64_t born) {
    enum { FACTOR = 4, LEAST_WORK = 1 << 13 };
    return FACTOR * born + LEAST_WORK;
}

/* A block is now watched, or no longer. */
void reading_add(struct ledger_record *record, uint64_t serial);
void reading_remove(struct ledger_record *record);

/* Commands are read up to this one whatever is watched, until the next call says otherwise. */
void reading_go_on_until(uint64_t command);

bool reading_has_blocks(void);
void reading_forget(void);
