/* The one judge: what a pile is, from how it rose, whether it lasted, whether it is stale, and what
 * keeps it. docs/verdicts.md has the same as a table. */
#pragma once

#include "tool/trend/rise.h"

/* The blocks of one or more sites that rose, as one. */
struct whole_pile {
    const struct site *lead; /* the site with the most of it */
    const int *members;
    size_t member_count;
    struct rise rise;
    struct lives lives; /* of all its sites */
};

/* The verdict and the conclusion. The rates and the limit are left unknown. */
struct trend judge_pile(const struct report *report, const struct whole_pile *pile);

/* What follows from a ground alone. */
struct trend trend_of_ground(enum ground ground);

/* Whether its library makes a fixed set of these, which looks like growth only in a short run. */
bool site_makes_a_fixed_set(const struct site *site);
