/* The figures of a pile: what it kept, in how many calls, how fast, and what came with it. */
#include "shared/pile.h"
#include "tool/judge/sorting.h"
#include "tool/known/libraries.h"
#include "tool/model/sites.h"

#include <sys/param.h>

/* Less time than this gives no rate. */
static const double least_seconds = 0.01;

static void measure(struct site *site, struct rise rise) {
    struct pile *pile = &site->pile;
    *pile = (struct pile){.top = pile->top};
    if (!rise.count)
        return;
    pile->kept =
        rise.shape == SHAPE_FLAT ? (struct amount){0} : lifetimes_sum(rise.blocks, rise.count);
    pile->is_estimate = rise.is_estimate;
    pile->rounds = count_rounds(rise.blocks, rise.count);
    pile->first = rise.blocks->time;
    pile->first_work =
        shape_replaces_blocks(rise.shape) ? site->lives.first_work : rise.blocks->born;
    pile->last = rise.blocks[rise.count - 1].time;
    pile->last_work = rise.blocks[rise.count - 1].born;
    if (shape_replaces_blocks(rise.shape) && site->history.count)
        pile->first = site->history.buckets->first;
}

static void count_use(struct pile *pile, struct rise rise, struct rise whole, bool is_stale) {
    uint64_t end = whole.blocks[whole.count - 1].born;
    for (const struct lifetime *block = rise.blocks; block < rise.blocks + rise.count; block++)
        if (is_stale ? was_used_again(block, whole.blocks->born, end)
                     : use_of_block(block, end) == USE_AGAIN)
            pile->used_count += block->size.count;
        else if (!block->is_unseen)
            amount_add(&pile->unused, block->size);
}

/* A call of the user's line may make many blocks at one site. Whichever of its sites made the
 * fewest, all through the rise, tells how many calls there were. 1 if it did something once, after.
 */
static uint64_t count_calls(const struct report *report, const struct pile *pile,
                            const int *siblings, size_t count) {
    uint64_t calls = pile->kept.count;
    uint64_t span = pile->last_work - pile->first_work;
    for (size_t i = 0; i < count; i++) {
        const struct site *other = &report->sites[siblings[i]];
        if (other->allocations == 1 && other->lives.first_work >= pile->last_work)
            return 1;
        uint64_t slack = 2 * span / MAX(other->allocations, 2);
        if (other->allocations > 1 && other->lives.first_work <= pile->first_work + slack &&
            other->lives.last_work + slack >= pile->last_work)
            calls = MIN(calls, other->allocations);
    }
    return calls;
}

/* Blocks that a library makes in bursts may be of one call each, or of one call for each burst. */
static bool comes_in_bursts(struct rise rise) {
    return 3 * count_bursts(rise.blocks, rise.count) < 2 * rise.count;
}

void measure_piles(const struct sorting *sorting) {
    for (size_t i = 0; i < sorting->report->site_count; i++) {
        struct site *site = &sorting->report->sites[i];
        if (shape_keeps_blocks(sorting->rises[i].shape))
            find_pile_holders(site, &sorting->rises[i]);
        measure(site, sorting->rises[i]);
    }
    struct groups lines =
        group_by_key(sorting->report, sorting->callers, sorting->report->site_count);
    for (size_t line = 0; line < lines.count; line++) {
        const int *members = group_members(&lines, line);
        for (size_t i = 0; i < group_size(&lines, line); i++) {
            struct site *site = &sorting->report->sites[members[i]];
            struct rise rise = sorting->rises[members[i]];
            if (rise.shape != SHAPE_PILES_UP || site->pile.kept.count < PILE_LEAST)
                continue;
            uint64_t calls = count_calls(sorting->report, &site->pile, members,
                                         site->pool == NO_POOL ? 0 : group_size(&lines, line));
            if (calls < site->pile.kept.count || !*site->judged.library || !comes_in_bursts(rise))
                site->pile.calls = calls;
        }
    }
}

void measure_shares(const struct sorting *sorting, const struct whole_pile *whole) {
    struct rise all = whole->rise;
    double seconds =
        all.blocks[all.count - 1].time - MIN(all.blocks->time, whole->lead->pile.first);
    /* The first round took as long as the others, before its birth. */
    seconds += seconds / (double)MAX(all.count - 1, 1);
    for (const int *member = whole->members; member < whole->members + whole->member_count;
         member++) {
        struct pile *pile = &sorting->report->sites[*member].pile;
        struct trend *trend = &sorting->report->sites[*member].judged.trend;
        count_use(pile, sorting->rises[*member], all, trend->conclusion == CONCLUSION_LEAK);
        if (trend->basis.ground == WITHIN_ONE_CALL)
            pile->calls = 1;
        if (trend->verdict == VERDICT_GROWING && seconds >= least_seconds) {
            trend->bytes_per_second = (double)pile->kept.bytes / seconds;
            trend->count_per_second = (double)pile->kept.count / seconds;
        }
    }
}

/* A library makes an event, say, for each array. It answers for nothing that the array does not. */
void find_companions(struct report *report) {
    for (struct site *site = report->sites; site < report->sites + report->site_count; site++) {
        if (site->memory != MEMORY_NONE || site->kind == KIND_HANDLE || !*site->judged.library ||
            !site->pile.kept.count || (site->pile.rounds < PILE_LEAST && !site->judged.pile_group))
            continue;
        /* What has a weight of its own must not hide behind blocks that are harmless. */
        enum conclusion least = site_weight(site) >= MAX(report->min_leak, 1) &&
                                        site->judged.trend.conclusion >= CONCLUSION_GROWING
                                    ? site->judged.trend.conclusion
                                    : CONCLUSION_USED;
        const struct site *best = NULL;
        for (const struct site *blocks = report->sites; blocks < report->sites + report->site_count;
             blocks++)
            if (blocks->pile.kept.bytes > (best ? best->pile.kept.bytes : 0) &&
                blocks->judged.trend.conclusion >= least &&
                library_of_site(blocks) == library_of_site(site) &&
                site->pile.first_work <= blocks->pile.last_work + 1 &&
                blocks->pile.first_work <= site->pile.last_work + 1)
                best = blocks;
        if (best) {
            site->judged.trend = trend_of_ground(GOES_WITH_BLOCKS);
            site->judged.trend.verdict = best->judged.trend.verdict;
            site->judged.goes_with = (int)(best - report->sites);
        }
    }
}
