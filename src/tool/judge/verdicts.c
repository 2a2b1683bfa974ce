/* Has each pile judged, and gives its sites the verdict. */
#include "shared/pile.h"
#include "tool/judge/passes.h"
#include "tool/judge/sorting.h"
#include "tool/model/sites.h"

#include <string.h>

static void judge_group(struct sorting *sorting, const int *members, size_t count) {
    struct report *report = sorting->report;
    struct whole_pile whole = {&report->sites[members[0]], members, count,
                               .rise.shape = sorting->rises[members[0]].shape};
    whole.lives = count > 1 ? lives_of_all(report, members, count) : whole.lead->lives;
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += sorting->rises[members[i]].count;
    whole.rise.blocks = report_alloc(report, total, sizeof *whole.rise.blocks);
    for (size_t i = 0; i < count; i++) {
        const struct site *site = &report->sites[members[i]];
        struct rise part = sorting->rises[members[i]];
        memcpy(whole.rise.blocks + whole.rise.count, part.blocks, part.count * sizeof *part.blocks);
        whole.rise.count += part.count;
        whole.rise.is_slowing |= part.is_slowing;
        whole.rise.is_repeat |= part.is_repeat;
        whole.lead = site->pile.kept.bytes > whole.lead->pile.kept.bytes ? site : whole.lead;
    }
    lifetimes_sort(whole.rise.blocks, whole.rise.count);
    whole.rise = without_previous_result(whole.rise);

    struct trend trend = judge_pile(report, &whole);
    trend.basis.stacks = count > 1 && whole.lead->pile.rounds < PILE_LEAST ? count : 0;
    for (size_t i = 0; i < count; i++) {
        report->sites[members[i]].judged.trend = trend;
        report->sites[members[i]].judged.pile_group = count > 1 ? (unsigned)members[0] + 1 : 0;
    }
    measure_shares(sorting, &whole);
}

static enum ground ground_without_a_rise(const struct report *report, const struct site *site) {
    if (site_is_seen_reserve(report, site))
        return POOLS_RESERVE;
    if (site->allocations <= 1)
        return site->pile.top.count ? MADE_ONCE : NO_HISTORY;
    return site->pile.top.count >= PILE_LEAST && site->lives.has_replaced ? RECYCLES : NEVER_ROSE;
}

void judge_sites(struct report *report) {
    for (struct site *site = report->sites; site < report->sites + report->site_count; site++)
        site->judged.trend = trend_of_ground(ground_without_a_rise(report, site));
    struct sorting sorting = sort_into_piles(report);
    measure_piles(&sorting);
    for_each_group(&sorting, sorting.piles, judge_group);
    find_companions(report);
    for (size_t i = 0; i < report->site_count; i++)
        lives_condense(&report->sites[i].lives);
}
