/* The one definition of a leak. The gate and every output read what it stores, so they agree. */
#pragma once

#include "tool/model/model.h"

/* Sets each site's `standing`, `is_leak`, `fails` and `leaked`, each finding's `matters`, the
 * judged totals, and whether the report is incomplete or needs attention. It goes by the verdicts,
 * the owners and the suppressions, so it also serves a stored report. Call it again when they
 * change. */
void classify(struct report *report);

/* The site itself; or, if the program has let go of all of it, the one whose handles hold it. */
const struct site *site_to_blame(const struct report *report, const struct site *site);

/* For each site, the bytes that its handles keep alive at other sites. */
uint64_t *bytes_held_by_sites(struct report *arena, const struct report *report);

/* These are for a classified report. Whether a site's pile is a large part of the peak in use; and
 * whether its use was also out of sight. */
bool site_is_large(const struct report *report, const struct site *site);
bool site_is_in_doubt(const struct report *report, const struct site *site);

/* Whether it is no leak, but is worth a sentence: it made the peak, or is in doubt. */
bool site_is_notable(const struct report *report, const struct site *site);

/* What no named part explains of the driver's figure, if that is most of it, and much; or 0. */
int64_t large_unexplained_part(const struct report *report);

/* Whether it is the user's, was live when the process called _exit, and has no known holder. */
bool site_may_be_lost(const struct report *report, const struct site *site);

/* Whether so much of the peak could go that the report says so unasked. */
bool peak_is_much_idle(const struct report *report);
