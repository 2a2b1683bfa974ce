#include "tool/judge/sorting.h"

#include "shared/pile.h"
#include "tool/base/key_index.h"
#include "tool/model/history.h"
#include "tool/model/names.h"
#include "tool/model/sites.h"
#include "tool/trend/containers.h"

#include <sys/param.h>

/* A program's text bounds how many callers a line can have, so it takes more of them than this to
 * be one pile and no set-up. */
enum { LEAST_CALLERS_OF_A_LINE = 32 };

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

/* The same, but without generated code, such as a notebook's cells, or the depth of a recursion. */
static uint64_t key_of_code(const struct site *site) {
    uint64_t key = key_of_kind(site);
    const struct frame *frames = site->stack.frames;
    for (size_t i = 0; i < site->stack.count; i++)
        if (frames[i].is_user && !frame_is_generated(&frames[i]) && !stack_recurs(&site->stack, i))
            key = key_with_frame(key, &frames[i]);
    return key;
}

static uint64_t key_of_holder(const struct site *site) {
    uint64_t key = holder_pile_key(site_holder(site));
    return key ? key_with_number(key_of_kind(site), key) : NO_GROUP;
}

static uint64_t key_of_container(const struct site *site) {
    return holder_is_a_container(site_holder(site)) ? key_of_holder(site) : NO_GROUP;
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
        sorting->rises[parts[i]] = all_blocks(&report->sites[parts[i]].lives, SHAPE_PILES_UP);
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

/* Caller after caller may each have only a few rounds of one rise. */
static void join_successive_callers(struct sorting *sorting, const int *members, size_t count) {
    uint64_t first = UINT64_MAX, last = 0, busy = 0, rounds = 0;
    bool has_pile = false;
    for (const int *i = members; i < members + count; i++) {
        struct rise rise = sorting->rises[*i];
        first = MIN(first, rise.blocks->born);
        last = MAX(last, rise.blocks[rise.count - 1].born);
        busy += rise.blocks[rise.count - 1].born - rise.blocks->born;
        rounds += count_rounds(rise.blocks, rise.count);
        has_pile |= rise.shape == SHAPE_PILES_UP;
    }
    for (size_t i = 0; busy < last - first && rounds >= PILE_LEAST && i < count; i++) {
        sorting->rises[members[i]].shape = SHAPE_PILES_UP;
        sorting->piles[members[i]] = has_pile ? NO_GROUP : key_with_number(0, (uint64_t)*members);
    }
}

static void find_successions(struct sorting *sorting) {
    const struct site *sites = sorting->report->sites;
    size_t count = sorting->report->site_count;
    uint64_t *keys = report_alloc(sorting->report, count, sizeof *keys);
    for (size_t i = 0; i < count; i++)
        if (shape_keeps_blocks(sorting->rises[i].shape) && key_of_container(&sites[i]))
            keys[i] = key_of_container(&sites[i]) + key_of_line(&sites[i]);
    for_each_group(sorting, keys, join_successive_callers);
    /* So few blocks may start no search for their holder. A line that recycles is no set-up. */
    for (size_t i = 0; i < count; i++)
        keys[i] = sorting->rises[i].shape == SHAPE_FEW_ROUNDS && sites[i].lives.has_replaced
                      ? key_of_line(&sites[i])
                      : NO_GROUP;
    for_each_group(sorting, keys, join_successive_callers);
}

/* Sites that rose alike are one pile if they have one holder, or else one stack of the user's. A
 * library may reach a first block by another way, as when it compiles: that has both. */
static void join_alike(struct sorting *sorting) {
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
            *rise = all_blocks(&site->lives, SHAPE_PILES_UP);
        bool is_alone = rise->shape < SHAPE_SWELLS || innermost_user_frame(&site->stack) < 0;
        if (rise->shape != SHAPE_FLAT && !sorting->piles[i])
            sorting->piles[i] = key_with_number(holder && rise->shape > SHAPE_FELL_BACK ? holder
                                                : is_alone                              ? i
                                                           : sorting->callers[i],
                                                rise->shape);
    }
    key_index_free(&rising);
}

/* A pile's blocks were all live at once. What one stack released before that is over. */
static void set_earlier_parts_apart(struct sorting *sorting, const int *members, size_t count) {
    uint64_t last_birth = 0;
    for (const int *i = members; i < members + count; i++)
        last_birth = MAX(last_birth, sorting->rises[*i].blocks[sorting->rises[*i].count - 1].born);
    for (const int *i = members; i < members + count; i++) {
        struct rise *rise = &sorting->rises[*i];
        if (count == 1 || !shape_keeps_blocks(rise->shape) ||
            site_is_left_to_the_collector(&sorting->report->sites[*i]))
            continue;
        struct rise lasting = *rise;
        lasting.blocks = report_alloc(sorting->report, rise->count, sizeof *rise->blocks);
        lasting.count = 0;
        for (const struct lifetime *it = rise->blocks; it < rise->blocks + rise->count; it++)
            if (it->died >= last_birth)
                lasting.blocks[lasting.count++] = *it;
        if (lasting.count) {
            *rise = lasting;
        } else {
            rise->shape = SHAPE_FELL_BACK;
            sorting->piles[*i] = key_with_number(sorting->piles[*i], rise->blocks->died);
        }
    }
}

/* Stacks that take turns to refill one container each fall to nothing, while it stays full. So its
 * floor is the busiest one's top. The last one answers for all that it holds. */
static void join_turns(struct sorting *sorting, const int *members, size_t count) {
    struct report *report = sorting->report;
    struct lives lives = lives_of_all(report, members, count);
    int last = *members, busiest = last;
    bool was_refilled = false;
    for (const int *i = members; i < members + count; i++) {
        last = report->sites[*i].lives.last_work == lives.last_work ? *i : last;
        busiest = report->sites[*i].allocations > report->sites[busiest].allocations ? *i : busiest;
        was_refilled |= lives_ended_in_turn(&report->sites[*i].lives, lives.last_work);
    }
    if (!was_refilled)
        return;
    for (const int *i = members; i < members + count; i++)
        sorting->rises[*i] = all_blocks(&report->sites[*i].lives, SHAPE_FLAT);
    struct history tops = history_of_tops(report, &report->sites[busiest].history);
    sorting->rises[last] = rise_of(report, &lives, &tops);
}

/* Garbage is a pile whether or not the collector has caught up with it now and then. */
static struct rise rise_of_site(struct report *report, const struct site *site) {
    if (site_is_seen_reserve(report, site))
        return all_blocks(&site->lives, SHAPE_FLAT);
    struct rise rise = rise_of(report, &site->lives, &site->history);
    struct rise part = rise_among_containers(report, &site->lives, &site->history);
    rise = part.count && part.shape >= rise.shape ? part : rise;
    if (rise.shape == SHAPE_PILES_UP || !site_is_left_to_the_collector(site))
        return rise;
    struct lifetime *garbage = report_alloc(report, 1, sizeof *garbage);
    *garbage = (struct lifetime){site->pile.top, site->lives.last, site->lives.last_work,
                                 .is_unseen = true};
    return (struct rise){.shape = SHAPE_PILES_UP, .blocks = garbage, .count = 1};
}

void for_each_group(struct sorting *sorting, const uint64_t *keys,
                    void (*visit)(struct sorting *, const int *members, size_t count)) {
    struct groups groups = group_by_key(sorting->report, keys, sorting->report->site_count);
    for (size_t i = 0; i < groups.count; i++)
        visit(sorting, group_members(&groups, i), group_size(&groups, i));
}

struct sorting sort_into_piles(struct report *report) {
    size_t count = report->site_count;
    struct sorting sorting = {report, report_alloc(report, count, sizeof *sorting.rises),
                              report_alloc(report, count, sizeof *sorting.piles),
                              report_alloc(report, count, sizeof *sorting.callers)};
    uint64_t *containers = report_alloc(report, count, sizeof *containers);
    for (size_t i = 0; i < count; i++) {
        const struct site *site = &report->sites[i];
        sorting.callers[i] = key_of_callers(site);
        sorting.rises[i] = rise_of_site(report, site);
        uint64_t container = key_of_container(site);
        if (container && site->lives.has_replaced && sorting.rises[i].shape != SHAPE_PILES_UP)
            containers[i] = container + key_of_line(site);
    }
    for_each_group(&sorting, containers, join_turns);
    find_successions(&sorting);
    find_spread_piles(&sorting, key_of_code, PILE_LEAST);
    find_spread_piles(&sorting, key_of_line, LEAST_CALLERS_OF_A_LINE);
    join_alike(&sorting);
    for_each_group(&sorting, sorting.piles, set_earlier_parts_apart);
    return sorting;
}
