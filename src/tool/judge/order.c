/* Puts the worst site first. */
#include "tool/judge/classify.h"
#include "tool/judge/passes.h"
#include "tool/model/names.h"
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
    uint64_t weights[5]; /* in order of importance */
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

/* By site: what leaks from its line into its holder's container, at other sites. One line may make
 * several parts of each item, and so be the worst although none of its sites is. */
static uint64_t *bytes_of_siblings(struct report *report) {
    uint64_t *keys = report_alloc(report, report->site_count, sizeof *keys);
    uint64_t *bytes = report_alloc(report, report->site_count, sizeof *bytes);
    for (size_t i = 0; i < report->site_count; i++) {
        const struct site *site = &report->sites[i];
        uint64_t container = holder_pile_key(site_holder(site));
        int line = innermost_user_frame(&site->stack);
        if (container && line >= 0 && site->judged.standing <= STANDING_GROWING)
            keys[i] = key_with_frame(container + site->judged.standing, &site->stack.frames[line]);
    }
    struct groups groups = group_by_key(report, keys, report->site_count);
    for (size_t group = 0; group < groups.count; group++) {
        const int *members = group_members(&groups, group);
        uint64_t sum = 0;
        for (size_t i = 0; i < group_size(&groups, group); i++)
            sum += report->sites[members[i]].judged.leaked.bytes;
        for (size_t i = 0; i < group_size(&groups, group); i++)
            bytes[members[i]] = sum - report->sites[members[i]].judged.leaked.bytes;
    }
    return bytes;
}

void sort_sites(struct report *report) {
    size_t count = report->site_count;
    const uint64_t *held = bytes_held_by_sites(report, report);
    const uint64_t *siblings = bytes_of_siblings(report);
    struct ranked_site *ranks = report_alloc(report, count, sizeof *ranks);
    for (size_t i = 0; i < count; i++) {
        const struct site *site = &report->sites[i];
        enum standing standing = site->judged.standing;
        struct amount size = standing <= STANDING_GROWING && site->judged.leaked.count
                                 ? site->judged.leaked
                             : site->live.count ? site->live
                                                : site_greatest(site);
        ranks[i] = (struct ranked_site){standing,
                                        {size.bytes + held[i] + siblings[i], size.bytes + held[i],
                                         size.bytes, size.count, !site->hold_count},
                                        (int)i};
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
