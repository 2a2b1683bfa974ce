/* Decides for how long commands are read for their use of blocks: see `reads_until` in the ledger.
 *
 * Reading starts when there are blocks enough for a pile. It goes on for as long as they come from
 * rounds enough for one, and otherwise only until the newest has had its chance to settle: most
 * programs have a few that they never use. What happens to those in the pause is unknown.
 *
 * All but reading_has_blocks is under the recorder's lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A block that is used when the work clock has grown this much since its birth is no leak. */
enum { SETTLING_FACTOR = 4 };

/* A block with this serial is now watched, or no longer. */
void reading_add(uint64_t serial);
void reading_remove(uint64_t serial);

bool reading_has_blocks(void);
void reading_forget(void);
