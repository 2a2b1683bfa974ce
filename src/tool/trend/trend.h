/* Verdicts: whether something grows, from its history. docs/verdicts.md explains the method.
 *
 * All of these are pure functions of the report, and allocate their results in it. They accept any
 * history, however damaged, and answer `undecided` where it makes no sense. */
#pragma once

#include "tool/model/model.h"

/* When the program worked and when it was idle: from its CPU time and the events of all its sites.
 * Make it once for a report whose sites, samples, reason and time are filled in. It keeps no
 * pointer to a site, so the sites may be merged and sorted afterwards. */
struct workload;
const struct workload *workload_of(struct report *report);

/* The verdict, rates and evidence for a site; the limit is left unknown. It reads only `history`,
 * `kind`, `owner`, `gpu_api`, `smallest_bytes`, `largest_bytes`, `reclaimed` and `call_seconds`,
 * so a group of sites can be judged through a temporary site with a merged history.
 *
 * A site that grew until the work ended, and was then released, is `growing`. */
struct trend trend_of_site(struct report *report, const struct workload *workload,
                           const struct site *site);

/* Whether the site grew all through the run and most of that was released at the end. If so,
 * `released` is what it gave back then. Only a site whose verdict is `growing` can be. */
bool trend_freed_at_shutdown(struct report *report, const struct workload *workload,
                             const struct site *site, struct amount *released);

/* The verdict, rate and evidence for one of the sampled figures. */
struct trend trend_of_gauge(struct report *report, enum gauge gauge);
