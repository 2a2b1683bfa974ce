/* Sums and groups of a report's sites. */
#pragma once

#include "tool/model/holders.h"

/* The members of each of several groups of sites, in their order. */
struct groups {
    size_t count;
    size_t *starts; /* group g is members[starts[g]] up to members[starts[g + 1]] */
    int *members;
};

#define NO_GROUP 0

/* Groups the `count` sites by their keys, in order of first appearance. Those whose key is NO_GROUP
 * are left out. */
struct groups group_by_key(struct report *arena, const uint64_t *keys, size_t count);

static inline size_t group_size(const struct groups *groups, size_t group) {
    return groups->starts[group + 1] - groups->starts[group];
}

static inline const int *group_members(const struct groups *groups, size_t group) {
    return &groups->members[groups->starts[group]];
}

/* The history of the sum of some sites. */
struct history merged_history(struct report *report, const int *members, size_t count);

/* Points every hold, handover, finding and span that names site i at `destinations[i]`, or at
 * NO_SITE. */
void redirect_sites(struct report *report, const int *destinations);

/* Whether one had ended before the other began. */
bool piles_rose_apart(const struct pile *one, const struct pile *other);

/* Adds one pile to another, as if one site had made them both. */
void pile_add(struct pile *sum, const struct pile *part);

/* The same of many, which it puts in order of their first rise. */
struct pile pile_sum(struct pile *parts, size_t count);

/* What it has kept; or, if it never rose, the most that was live. */
static inline struct amount pile_size(const struct pile *pile) {
    return pile->kept.count ? pile->kept : pile->top;
}

/* Whether it is the reserve of a pool whose blocks have sites of their own. */
bool site_is_seen_reserve(const struct report *report, const struct site *site);

/* What tells this site from others across snapshots, address randomisation and rebuilds. */
uint64_t site_identity(const struct site *site);

/* What is live at a site and not kept on purpose. */
struct amount site_unreleased(const struct site *site);

/* An amount of this site's, without its bytes unless they belong in the totals. */
struct amount site_counted(const struct site *site, struct amount amount);

/* Fills in the totals that are sums over the sites. */
void sum_sites(struct report *report);

/* A site with a user event that can never complete, and so may hold commands up for good; or NULL.
 */
const struct site *site_that_abandoned_an_event(const struct report *report);

/* The latest sample that has a figure for the gauge, or NULL. */
const struct sample *latest_sample(const struct report *report, enum gauge gauge);

/* The size of the largest device; or 0 if none is known. */
uint64_t largest_device_bytes(const struct report *report);

/* The most that was ever live at the site. */
struct amount site_greatest(const struct site *site);

/* When it last made or released something. */
double site_last_event(const struct site *site);

/* Whether it is a leak or is called growing, and has not been released in a running program. */
bool site_is_growing(const struct site *site);

/* Whether a library made it for Python code, so that releasing it is up to a Python object. */
bool site_is_left_to_python(const struct site *site);

/* The last that had ended by then; or NULL. */
const struct bucket *bucket_before(const struct history *history, double time);

struct amount history_greatest(const struct history *history);

/* A comparison that puts the larger first. */
static inline int larger_first(uint64_t left, uint64_t right) {
    return (left < right) - (left > right);
}

/* What the private pools of a framework's graphs hold, for those that piled up. */
uint64_t site_private_bytes(const struct site *site);

/* The memory that came with handles which have no size: that, and the driver's own. */
uint64_t site_weight(const struct site *site);
