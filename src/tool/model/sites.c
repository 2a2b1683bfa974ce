#include "tool/model/sites.h"

#include "tool/base/key_index.h"
#include "tool/judge/classify.h"
#include "tool/judge/passes.h"

#include <stdlib.h>

struct groups group_by_key(struct report *arena, const uint64_t *keys, size_t count) {
    struct key_index index = {0};
    size_t *numbers = report_alloc(arena, count, sizeof *numbers);
    struct groups groups = {.starts = report_alloc(arena, count + 2, sizeof *groups.starts),
                            .members = report_alloc(arena, count, sizeof *groups.members)};
    /* Each group's start is first kept one place further on, where it serves as its cursor. */
    for (size_t i = 0; i < count; i++)
        if (keys[i] != NO_GROUP) {
            numbers[i] = key_index_add(&index, keys[i]);
            groups.starts[numbers[i] + 2]++;
        }
    groups.count = index.count;
    key_index_free(&index);
    for (size_t group = 1; group < groups.count; group++)
        groups.starts[group + 1] += groups.starts[group];
    for (size_t i = 0; i < count; i++)
        if (keys[i] != NO_GROUP)
            groups.members[groups.starts[numbers[i] + 1]++] = (int)i;
    return groups;
}

struct history merged_history(struct report *report, const int *members, size_t count) {
    struct history *parts = report_alloc(report, count, sizeof *parts);
    for (size_t i = 0; i < count; i++)
        parts[i] = report->sites[members[i]].history;
    return history_merge(report, parts, count);
}

static void redirect(int *site, const int *destinations) {
    if (*site != NO_SITE)
        *site = destinations[*site];
}

void redirect_sites(struct report *report, const int *destinations) {
    for (size_t i = 0; i < report->site_count; i++) {
        struct site *site = &report->sites[i];
        for (size_t j = 0; j < site->hold_count; j++)
            redirect(&site->holds[j].holder, destinations);
        for (size_t j = 0; j < site->handover_count; j++)
            redirect(&site->handovers[j].next, destinations);
    }
    for (size_t i = 0; i < report->finding_count; i++) {
        redirect(&report->findings[i].site, destinations);
        redirect(&report->findings[i].holder, destinations);
    }
}

uint64_t *bytes_held_by_sites(struct report *arena, const struct report *report) {
    uint64_t *bytes = report_alloc(arena, report->site_count, sizeof *bytes);
    for (size_t i = 0; i < report->site_count; i++)
        for (size_t j = 0; j < report->sites[i].hold_count; j++) {
            const struct hold *hold = &report->sites[i].holds[j];
            if (hold->holder == NO_SITE)
                continue;
            const struct site *holder = site_to_blame(report, &report->sites[hold->holder]);
            bytes[holder - report->sites] += hold->held.bytes;
        }
    return bytes;
}

struct amount site_greatest(const struct site *site) {
    struct amount most = site->live;
    for (size_t i = 0; i < site->history.count; i++) {
        const struct bucket *bucket = &site->history.buckets[i];
        most.bytes = bucket->max_bytes > most.bytes ? bucket->max_bytes : most.bytes;
        most.count = bucket->max_count > most.count ? bucket->max_count : most.count;
    }
    return most;
}

struct ranked_site {
    enum standing standing;
    uint64_t weights[4]; /* in order of importance */
    int index;
};

static int worst_first(const void *left_item, const void *right_item) {
    const struct ranked_site *left = left_item;
    const struct ranked_site *right = right_item;
    int order = (int)left->standing - (int)right->standing;
    for (size_t i = 0; !order && i < sizeof left->weights / sizeof *left->weights; i++)
        order = larger_first(left->weights[i], right->weights[i]);
    return order ? order : left->index - right->index;
}

void sort_sites(struct report *report) {
    size_t count = report->site_count;
    const uint64_t *held = bytes_held_by_sites(report, report);
    struct ranked_site *ranks = report_alloc(report, count, sizeof *ranks);
    for (size_t i = 0; i < count; i++) {
        const struct site *site = &report->sites[i];
        enum standing standing = site_standing(report, site);
        struct amount size = site->live.count ? site->live : site_greatest(site);
        ranks[i] = (struct ranked_site){
            standing, {size.bytes + held[i], size.bytes, size.count, !site->hold_count}, (int)i};
    }
    qsort(ranks, count, sizeof *ranks, worst_first);
    int *destinations = report_alloc(report, count, sizeof *destinations);
    for (size_t i = 0; i < count; i++)
        destinations[ranks[i].index] = (int)i;
    redirect_sites(report, destinations);
    /* In place, so that the array keeps the capacity that report_add_site counts on. */
    for (size_t i = 0; i < count; i++)
        while (destinations[i] != (int)i) {
            int to = destinations[i];
            struct site displaced = report->sites[to];
            report->sites[to] = report->sites[i];
            report->sites[i] = displaced;
            destinations[i] = destinations[to];
            destinations[to] = to;
        }
}
