/* Finds the piles among the sites, has each one judged, and gives its sites their shares of it. */
#include "shared/pile.h"
#include "tool/base/key_index.h"
#include "tool/judge/passes.h"
#include "tool/judge/piles.h"
#include "tool/known/libraries.h"
#include "tool/model/lives.h"
#include "tool/model/names.h"
#include "tool/model/sites.h"

#include <string.h>
#include <sys/param.h>

enum {
    /* A program's text bounds how many callers a line can have, so it takes more of them than this
     * to be one pile and no set-up. */
    LEAST_CALLERS_OF_A_LINE = 32,
};

/* Less time than this gives no rate. */
static const double least_seconds = 0.01;

/* By site. */
struct sorting {
    struct report *report;
    struct rise *rises;
    uint64_t *piles;   /* the same key for the sites of one pile */
    uint64_t *callers; /* the key of the user's part of its stack */
};

static uint64_t key_of_kind(const struct site *site) {
    return key_with_text(key_with_number(0, site->kind), site->judged.library);
}

static uint64_t key_of_callers(const struct site *site) {
    uint64_t key = key_of_kind(site);
    for (size_t i = 0; i < site->stack.count; i++)
        if (site->stack.frames[i].is_user)
            key = key_with_frame(key, &site->stack.frames[i]);
        else if (frame_is_generated(&site->stack.frames[i]))
            key = key_with_text(key, site->stack.frames[i].file);
    return key;
}

/* The same for all stacks of the same code: it leaves out generated code, such as a notebook's
 * cells, and how often a function calls itself. */
static uint64_t key_of_code(const struct site *site) {
    struct key_index seen = {0};
    uint64_t key = key_of_kind(site);
    for (size_t i = 0; i < site->stack.count; i++) {
        const struct frame *frame = &site->stack.frames[i];
        if (i && *frame->function && strcmp(frame->function, frame[-1].function) == 0)
            continue;
        size_t known = seen.count;
        if (frame->is_user && !frame_is_generated(frame) &&
            key_index_add(&seen, key_with_frame(0, frame)) == known)
            key += key_with_frame(0, frame);
    }
    key_index_free(&seen);
    return key;
}

static uint64_t key_of_holder(const struct site *site) {
    uint64_t key = holder_pile_key(site_holder(site));
    return key ? key_with_number(key_of_kind(site), key) : NO_GROUP;
}

static uint64_t key_of_container(const struct site *site) {
    return site_holder(site) && holder_is_a_container(site_holder(site)) ? key_of_holder(site)
                                                                         : NO_GROUP;
}

static uint64_t key_of_line(const struct site *site) {
    int frame = innermost_user_frame(&site->stack);
    return frame < 0 ? key_of_kind(site)
                     : key_with_frame(key_of_kind(site), &site->stack.frames[frame]);
}

/* A site with a few rounds, none of whose blocks was replaced, may be one part of a pile. */
static bool may_be_a_part(const struct sorting *sorting, size_t index) {
    const struct site *site = &sorting->report->sites[index];
    return site->lives.count && !site->lives.has_replaced &&
           sorting->rises[index].shape != SHAPE_PILES_UP && !site_makes_a_fixed_set(site) &&
           site->judged.owner != OWNER_RUNTIME && !site_is_seen_reserve(sorting->report, site);
}

static void join_parts(struct sorting *sorting, const int *members, size_t count,
                       size_t least_callers) {
    struct report *report = sorting->report;
    struct lives lives = lives_of_all(report, members, count);
    struct rise whole = rise_of(report, &lives, &(struct history){0});
    if (whole.shape != SHAPE_PILES_UP ||
        use_of_pile(whole.blocks, whole.count, lives.last_work) == USE_AGAIN)
        return;
    /* The last stack's own temporaries end before the pile, and what is still in use is no part. */
    const struct lifetime *typical = &whole.blocks[whole.count / 2];
    int *parts = report_alloc(report, count, sizeof *parts);
    size_t part_count = 0;
    struct key_index callers = {0};
    for (size_t i = 0; i < count; i++) {
        const struct lifetime *life = report->sites[members[i]].lives.items;
        if (life->died < lives.last_work || life->is_live < typical->is_live ||
            (life->used >= lives.last_work && life->born < typical->born))
            continue;
        parts[part_count++] = members[i];
        key_index_add(&callers, sorting->callers[members[i]]);
    }
    for (size_t i = 0; i < part_count && callers.count >= least_callers; i++) {
        const struct lives *own = &report->sites[parts[i]].lives;
        sorting->rises[parts[i]] =
            (struct rise){.shape = SHAPE_PILES_UP, .blocks = own->items, .count = own->count};
        sorting->piles[parts[i]] = key_with_number(0, (uint64_t)parts[0]);
    }
    key_index_free(&callers);
}

/* Stacks that differ only inside a library are one call of the user's, and count once. */
static void find_spread_piles(struct sorting *sorting, uint64_t (*key_of)(const struct site *),
                              size_t least_callers) {
    struct report *report = sorting->report;
    uint64_t *keys = report_alloc(report, report->site_count, sizeof *keys);
    for (size_t i = 0; i < report->site_count; i++)
        keys[i] = may_be_a_part(sorting, i) ? key_of(&report->sites[i]) : NO_GROUP;
    struct groups groups = group_by_key(report, keys, report->site_count);
    for (size_t group = 0; group < groups.count; group++)
        if (group_size(&groups, group) >= least_callers)
            join_parts(sorting, group_members(&groups, group), group_size(&groups, group),
                       least_callers);
}

/* Sites that rose alike are one pile if they have one holder, or else one stack of the user's. A
 * library may reach a first block by another way, as when it compiles: that has both. */
static void sort_into_piles(struct sorting *sorting) {
    struct report *report = sorting->report;
    struct key_index rising = {0};
    for (size_t i = 0; i < report->site_count; i++) {
        const struct site *site = &report->sites[i];
        if (sorting->rises[i].shape == SHAPE_PILES_UP && key_of_container(site))
            key_index_add(&rising, key_of_container(site) + sorting->callers[i]);
    }
    for (size_t i = 0; i < report->site_count; i++) {
        const struct site *site = &report->sites[i];
        struct rise *rise = &sorting->rises[i];
        uint64_t holder = key_of_holder(site);
        if (holder && may_be_a_part(sorting, i) &&
            key_index_has(&rising, holder + sorting->callers[i]))
            *rise = (struct rise){
                .shape = SHAPE_PILES_UP, .blocks = site->lives.items, .count = site->lives.count};
        bool is_alone = rise->shape < SHAPE_SWELLS || innermost_user_frame(&site->stack) < 0;
        if (rise->shape != SHAPE_FLAT && !sorting->piles[i])
            sorting->piles[i] = key_with_number(holder && rise->shape > SHAPE_FELL_BACK ? holder
                                                : is_alone                              ? i
                                                           : sorting->callers[i],
                                                rise->shape);
    }
    key_index_free(&rising);
}

/* Garbage is a pile whether or not the collector has caught up with it now and then. */
static struct rise rise_of_site(struct report *report, const struct site *site) {
    struct rise rise = rise_of(report, &site->lives, &site->history);
    const struct holder *holder = site_holder(site);
    if (rise.shape == SHAPE_PILES_UP || !holder || holder->cause != CAUSE_GARBAGE ||
        holder->kept.count < PILE_LEAST)
        return rise;
    struct lifetime *garbage = report_alloc(report, 1, sizeof *garbage);
    *garbage = (struct lifetime){site->pile.top, site->lives.last, site->lives.last_work,
                                 .is_unseen = true};
    return (struct rise){.shape = SHAPE_PILES_UP, .blocks = garbage, .count = 1};
}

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
    uint64_t span = rise.blocks[rise.count - 1].born - rise.blocks->born;
    size_t close = 0;
    for (size_t i = 1; i < rise.count; i++)
        close += 4 * (rise.blocks[i].born - rise.blocks[i - 1].born) * rise.count < span;
    return 3 * close > rise.count;
}

static void count_all_calls(struct sorting *sorting) {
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

static void judge_group(struct sorting *sorting, const int *members, size_t count) {
    struct report *report = sorting->report;
    struct whole_pile whole = {&report->sites[members[0]], members, count,
                               .rise.shape = sorting->rises[members[0]].shape};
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
        whole.lead = site->pile.kept.bytes > whole.lead->pile.kept.bytes ? site : whole.lead;
    }
    lifetimes_sort(whole.rise.blocks, whole.rise.count);

    struct trend trend = judge_pile(report, &whole);
    bool is_spread = count > 1 && whole.lead->pile.rounds < PILE_LEAST;
    double seconds = whole.rise.blocks[whole.rise.count - 1].time -
                     MIN(whole.rise.blocks->time, whole.lead->pile.first);
    /* The first round took as long as the others, before its birth. */
    seconds += seconds / (double)MAX(whole.rise.count - 1, 1);
    for (size_t i = 0; i < count; i++) {
        struct site *site = &report->sites[members[i]];
        count_use(&site->pile, sorting->rises[members[i]], whole.rise,
                  trend.conclusion == CONCLUSION_LEAK);
        if (trend.basis.ground == WITHIN_ONE_CALL)
            site->pile.calls = 1;
        site->judged.trend = trend;
        site->judged.trend.basis.stacks = is_spread ? count : 0;
        site->judged.pile_group = count > 1 ? (unsigned)members[0] + 1 : 0;
        if (trend.verdict == VERDICT_GROWING && seconds >= least_seconds) {
            site->judged.trend.bytes_per_second = (double)site->pile.kept.bytes / seconds;
            site->judged.trend.count_per_second = (double)site->pile.kept.count / seconds;
        }
    }
}

static enum ground ground_without_a_rise(const struct report *report, const struct site *site) {
    if (site_is_seen_reserve(report, site))
        return POOLS_RESERVE;
    if (site->allocations <= 1)
        return site->pile.top.count ? MADE_ONCE : NO_HISTORY;
    return site->pile.top.count >= PILE_LEAST && site->lives.has_replaced ? RECYCLES : NEVER_ROSE;
}

/* A library makes an event, say, for each array. It answers for nothing that the array does not. */
static void find_companions(struct report *report) {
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

static bool is_held_by_globals(const struct report *report, size_t index) {
    const struct site *site = &report->sites[index];
    uint64_t held = 0;
    for (size_t i = 0; i < site->holder_count; i++)
        held += site->holders[i].cause == CAUSE_GLOBAL ? site->holders[i].kept.count : 0;
    for (size_t i = 0; held && i < report->finding_count; i++)
        if (report->findings[i].type == FINDING_FAILED_RELEASE &&
            report->findings[i].site == (int)index)
            return false;
    return held && held >= site_unreleased(site).count && !site->retain_count &&
           !report->since_mark;
}

void judge_sites(struct report *report) {
    size_t count = report->site_count;
    struct sorting sorting = {report, report_alloc(report, count, sizeof *sorting.rises),
                              report_alloc(report, count, sizeof *sorting.piles),
                              report_alloc(report, count, sizeof *sorting.callers)};
    for (size_t i = 0; i < count; i++) {
        struct site *site = &report->sites[i];
        site->judged.trend = trend_of_ground(ground_without_a_rise(report, site));
        site->judged.is_held_by_globals = is_held_by_globals(report, i);
        sorting.callers[i] = key_of_callers(site);
        sorting.rises[i] = site_is_seen_reserve(report, site)
                               ? (struct rise){.shape = SHAPE_FLAT,
                                               .blocks = site->lives.items,
                                               .count = site->lives.count}
                               : rise_of_site(report, site);
    }
    find_spread_piles(&sorting, key_of_code, PILE_LEAST);
    find_spread_piles(&sorting, key_of_container, PILE_LEAST);
    find_spread_piles(&sorting, key_of_line, LEAST_CALLERS_OF_A_LINE);
    sort_into_piles(&sorting);
    for (size_t i = 0; i < count; i++)
        measure(&report->sites[i], sorting.rises[i]);
    count_all_calls(&sorting);
    struct groups piles = group_by_key(report, sorting.piles, count);
    for (size_t pile = 0; pile < piles.count; pile++)
        judge_group(&sorting, group_members(&piles, pile), group_size(&piles, pile));
    find_companions(report);
    for (size_t i = 0; i < count; i++) {
        struct site_judgement *judged = &report->sites[i].judged;
        if (judged->is_held_by_globals && judged->trend.conclusion < CONCLUSION_GROWING)
            judged->trend.conclusion = CONCLUSION_STILL_HELD;
        lives_condense(&report->sites[i].lives);
    }
}
