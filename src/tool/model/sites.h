/* Rearranging the sites of a report. */
#pragma once

#include "tool/model/model.h"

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

/* Points every hold, handover and finding that names site i at `destinations[i]`, or at NO_SITE. */
void redirect_sites(struct report *report, const int *destinations);

/* For each site, the bytes that its handles keep alive at other sites. */
uint64_t *bytes_held_by_sites(struct report *arena, const struct report *report);

/* The most that was ever live at the site. */
struct amount site_greatest(const struct site *site);

/* A comparison that puts the larger first. */
static inline int larger_first(uint64_t left, uint64_t right) {
    return (left < right) - (left > right);
}
