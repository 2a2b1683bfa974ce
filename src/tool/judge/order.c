/* Puts the worst site first. */
#include "tool/judge/classify.h"
#include "tool/judge/passes.h"
#include "tool/model/sites.h"

#include <stdlib.h>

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
        enum standing standing = site->judged.standing;
        struct amount size = standing <= STANDING_GROWING && site->judged.leaked.count
                                 ? site->judged.leaked
                             : site->live.count ? site->live
                                                : site_greatest(site);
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
