/* Verdicts: whether something piles up, and what for. docs/verdicts.md explains the method.
 *
 * These are pure functions of the report. They accept any figures, however damaged. */
#pragma once

#include "tool/model/model.h"

/* The verdict, conclusion and rates for a site; the limit is left unknown. It reads only `pile`,
 * `history`, `allocations` and `live`, so several sites can be judged through their sum. */
struct trend trend_of_site(struct report *report, const struct site *site);

/* The verdict and rate for one of the sampled figures. */
struct trend trend_of_gauge(struct report *report, enum gauge gauge);
