/* A report's sites, sorted into piles. */
#pragma once

#include "tool/judge/piles.h"

/* By site. */
struct sorting {
    struct report *report;
    struct rise *rises;
    uint64_t *piles;   /* the same key for the sites of one pile */
    uint64_t *callers; /* the key of the user's part of its stack */
};

struct sorting sort_into_piles(struct report *report);

/* Visits each set of sites that have one key. */
void for_each_group(struct sorting *sorting, const uint64_t *keys,
                    void (*visit)(struct sorting *, const int *members, size_t count));

/* sizes.c fills in each site's `pile`: before the verdict, and then by it. */
void measure_piles(const struct sorting *sorting);
void measure_shares(const struct sorting *sorting, const struct whole_pile *whole);
void find_companions(struct report *report);

/* Drops the holders of what lies beside a site's pile, so that one of its own comes first. It may
 * resize the rise. */
void find_pile_holders(struct site *site, struct rise *rise);
