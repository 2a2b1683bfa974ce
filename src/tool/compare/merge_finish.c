/* Turns what a merge has gathered into a report. */
#include "tool/compare/merge_state.h"
#include "tool/judge/classify.h"
#include "tool/model/sites.h"

#include <stdlib.h>

/* No job is as large: a rank beyond this is an id of another kind, or damage. */
enum { MOST_RANKS = 1 << 22 };

/* Scratch space, with an item for each member. */
struct workspace {
    struct reading *readings;
    struct amount *live;
};

static int by_rank(const void *left, const void *right, void *members) {
    const struct member *a = (struct member *)members + *(const unsigned *)left;
    const struct member *b = (struct member *)members + *(const unsigned *)right;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return (a->pid > b->pid) - (a->pid < b->pid);
}

static void list_current(struct merge *merge) {
    struct member_list *current = &merge->current;
    for (unsigned i = 0; i < merge->member_count; i++) {
        if (!merge->members[i].is_superseded)
            member_list_add(merge, current, i);
    }
    if (current->count)
        qsort_r(current->items, current->count, sizeof(unsigned), by_rank, merge->members);
    struct member *previous = NULL;
    for (size_t i = 0; i < current->count; i++) {
        struct member *member = &merge->members[current->items[i]];
        if (previous && previous->rank == member->rank)
            previous->shares_rank = member->shares_rank = true;
        merge->has_non_ranks |= member->shares_rank || member->rank < 0;
        previous = member;
    }
    merge->report->job.process_count = current->count;
}

static void add_rank(struct merge *merge, struct rank_list *list, int rank) {
    list->items = report_grow(merge->report, list->items, list->count, sizeof *list->items);
    list->items[list->count++] = rank;
}

static void find_missing(struct merge *merge) {
    int expected = 0;
    for (size_t i = 0; i <= merge->current.count; i++) {
        int rank = i < merge->current.count ? merge->members[merge->current.items[i]].rank
                                            : merge->report->process.rank_count;
        if (rank > MOST_RANKS)
            continue;
        for (; expected <= rank; expected++) {
            if (expected < rank)
                add_rank(merge, &merge->report->job.missing, expected);
        }
    }
}

static struct rank_list ranks_of(struct merge *merge, const struct distribution *of) {
    struct rank_list ranks = {0};
    for (size_t i = 0; i < of->outlier_count; i++) {
        int rank = merge->members[of->outliers[i].member].rank;
        if (rank >= 0)
            add_rank(merge, &ranks, rank);
    }
    return ranks;
}

static struct distribution spread_of_live(struct merge *merge, struct workspace space,
                                          bool by_count) {
    for (size_t i = 0; i < merge->current.count; i++) {
        unsigned member = merge->current.items[i];
        struct amount live = space.live[member];
        space.readings[i] = (struct reading){member, by_count ? live.count : live.bytes};
    }
    return distribution_of(merge->report, space.readings, merge->current.count);
}

/* Returns whether any member that counts has the site. */
static bool sum_shares(struct merge *merge, struct tally *tally, struct workspace space) {
    struct site *site = &tally->site;
    bool is_present = false;
    for (size_t i = 0; i < merge->member_count; i++)
        space.live[i] = (struct amount){0};
    for (size_t i = 0; i < tally->share_count; i++) {
        const struct share *share = &tally->shares[i];
        if (merge->members[share->member].is_superseded)
            continue;
        is_present = true;
        space.live[share->member] = share->live;
        amount_add(&site->live, share->live);
        site->allocations += share->allocations;
        site->judged.spread.live_in += share->live.count > 0;
        if (share->verdict > site->judged.trend.verdict)
            site->judged.trend.verdict = share->verdict;
        if (share->conclusion > site->judged.trend.conclusion)
            site->judged.trend.conclusion = share->conclusion;
        if (share->verdict != VERDICT_GROWING && share->conclusion != CONCLUSION_LEAK)
            continue;
        member_list_add(merge, &tally->growing, share->member);
        site->judged.trend.bytes_per_second += share->bytes_per_second;
        site->judged.trend.count_per_second += share->count_per_second;
    }
    return is_present;
}

static void spread_site(struct merge *merge, struct tally *tally, struct workspace space) {
    struct site *site = &tally->site;
    struct distribution bytes = spread_of_live(merge, space, false);
    struct distribution count = spread_of_live(merge, space, true);
    tally->by_count = !site->live.bytes;
    tally->live = tally->by_count ? count : bytes;
    site->judged.spread.bytes = bytes.spread;
    site->judged.spread.count = count.spread;
    site->judged.spread.growing_in = tally->growing.count;
    site->judged.spread.outliers = ranks_of(merge, &tally->live);
    site->device = -1;
    site->phase = site->judged.trend.limit = site->judged.trend.evidence = "";
}

/* Keeps the frames that all the tally's stacks share, and finds the one to fix among them. */
static void settle_stack(struct tally *tally) {
    struct site *site = &tally->site;
    if (site->judged.user_frame < 0)
        return;
    size_t kept = 0;
    int user_frames = 0;
    site->judged.user_frame = -1;
    for (size_t i = 0; i < site->stack.count; i++) {
        struct frame frame = site->stack.frames[i];
        if (frame.is_user && user_frames++ <= tally->helper_frames)
            site->judged.user_frame = (int)kept;
        if (frame.is_user || !tally->stacks_differ)
            site->stack.frames[kept++] = frame;
    }
    site->stack.count = kept;
}

static int urgency(const struct tally *tally) {
    if (tally->site.judged.standing >= STANDING_SUPPRESSED)
        return 0;
    if (tally->site.judged.standing == STANDING_PILED_UP)
        return 5;
    if (tally->site.judged.standing == STANDING_GROWING)
        return 4;
    if (tally->site.judged.owner == OWNER_RUNTIME)
        return 1;
    return tally->live.outlier_count ? 3 : 2;
}

static int worst_first(const void *left, const void *right) {
    const struct tally *a = *(struct tally *const *)left, *b = *(struct tally *const *)right;
    const struct site_spread *x = &a->site.judged.spread, *y = &b->site.judged.spread;
    if (urgency(a) != urgency(b))
        return urgency(b) - urgency(a);
    if (x->bytes.max != y->bytes.max)
        return x->bytes.max > y->bytes.max ? -1 : 1;
    if (x->count.max != y->count.max)
        return x->count.max > y->count.max ? -1 : 1;
    return a->key < b->key ? -1 : 1;
}

static void add_hold(struct merge *merge, const struct tally *tally, struct site *site) {
    if (!tally->held_by || tally->is_its_own || tally->held_by->index == NO_SITE)
        return;
    site->holds = report_alloc(merge->report, 1, sizeof *site->holds);
    site->holds[site->hold_count++] = (struct hold){tally->held_by->index, site->live};
}

static void list_sites(struct merge *merge, struct workspace space) {
    size_t count = 0;
    merge->sorted = report_alloc(merge->report, HASH_COUNT(merge->tallies), sizeof *merge->sorted);
    struct tally *tally = NULL;
    struct tally *next = NULL;
    HASH_ITER(hh, merge->tallies, tally, next) {
        tally->index = NO_SITE;
        if (!sum_shares(merge, tally, space))
            continue;
        settle_stack(tally);
        spread_site(merge, tally, space);
        merge->sorted[count++] = tally;
        *report_add_site(merge->report) = tally->site;
    }
    classify(merge->report);
    for (size_t i = 0; i < count; i++)
        merge->sorted[i]->site = merge->report->sites[i];
    qsort(merge->sorted, count, sizeof *merge->sorted, worst_first);
    for (size_t i = 0; i < count; i++) {
        merge->sorted[i]->index = (int)i;
        merge->report->sites[i] = merge->sorted[i]->site;
    }
    for (size_t i = 0; i < count; i++)
        add_hold(merge, merge->sorted[i], &merge->report->sites[i]);
}

/* Returns the distribution of live bytes. */
static struct distribution sum_totals(struct merge *merge, struct workspace space) {
    struct report *report = merge->report;
    for (size_t i = 0; i < merge->current.count; i++) {
        unsigned index = merge->current.items[i];
        const struct member *member = &merge->members[index];
        report->totals.peak_bytes += member->peak_bytes;
        report->totals.dropped += member->dropped;
        space.live[index].bytes = member->live_bytes;
        space.readings[i] = (struct reading){index, member->peak_bytes};
    }
    report->job.peak_bytes = distribution_of(report, space.readings, merge->current.count).spread;
    struct distribution live = spread_of_live(merge, space, false);
    report->job.live_bytes = live.spread;
    report->job.outliers = ranks_of(merge, &live);
    sum_sites(report);
    return live;
}

void merge_finish(struct merge *merge) {
    if (merge->is_finished)
        return;
    merge->is_finished = true;
    struct workspace space = {
        .readings = report_alloc(merge->report, merge->member_count, sizeof *space.readings),
        .live = report_alloc(merge->report, merge->member_count, sizeof *space.live),
    };
    list_current(merge);
    find_missing(merge);
    list_sites(merge, space);
    merge->live = sum_totals(merge, space);
}
