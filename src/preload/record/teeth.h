/* Finds the floor beneath a site's temporaries: see ledger_teeth. All under the recorder's lock. */
#pragma once

#include "shared/ledger.h"

#include <stdbool.h>

/* A pile soon outgrows teeth that are smaller than this. */
enum { LEAST_TOOTH = 4 };

/* For the allocation that follows at least that many releases, once the site's accounts have it.
 * Returns whether the floor has risen. */
bool teeth_end_fall(struct ledger_site *site, uint64_t bytes, uint64_t serial);

/* For the release of a block that is older than the last tooth. */
void teeth_lose(struct ledger_teeth *teeth, const struct ledger_record *record);
