/* Verdicts for sites: by their own piles, in groups, and by what keeps them or made them. */
#include "shared/pile.h"
#include "tool/base/key_index.h"
#include "tool/judge/passes.h"
#include "tool/known/libraries.h"
#include "tool/model/names.h"
#include "tool/model/sites.h"

#include <math.h>
#include <string.h>

enum {
    /* A program's text bounds how many callers a line can have, so it takes more of them than this
     * to be one pile and no set-up. */
    LEAST_CALLERS_OF_A_LINE = 32,
    /* A framework makes dozens of events, streams and modules as it starts up. */
    MOST_SETUP_OBJECTS = 64,
    MOST_LAYERS = 128,
};

static void conclude(struct site *site, enum ground ground, enum verdict verdict,
                     enum conclusion conclusion) {
    site->judged.trend = (struct trend){.verdict = verdict,
                                        .conclusion = conclusion,
                                        .limit = "",
                                        .evidence = "",
                                        .basis.ground = ground};
}

static bool has_piled(const struct site *site) {
    return site->judged.trend.verdict == VERDICT_GROWING ||
           site->judged.trend.conclusion == CONCLUSION_UNDECIDED;
}

static bool is_leak(const struct site *site) {
    return site->judged.trend.conclusion == CONCLUSION_LEAK;
}

/* Lazy loading and fixed sets look like growth in a short run, but cannot go on. */
static bool is_bounded(const struct site *site) {
    if (site->judged.owner == OWNER_RUNTIME)
        return site->made_by_runtime || site->is_released || site->kind == KIND_MODULE ||
               site->kind == KIND_LIBRARY;
    return library_of_site(site)->bounded_kinds & kind_bit(site->kind);
}

static bool began_after_the_walk(const struct report *report, const struct site *site) {
    return report->reason == REASON_SNAPSHOT && !report->since_mark && report->walk_time > 0 &&
           site->pile.first > report->walk_time && site->pool != NO_POOL;
}

/* Whether a running program is in the middle of building a model or an optimizer's state, which the
 * last search for holders was too early for. */
static bool is_being_set_up(const struct report *report, const struct site *site) {
    const char *const *calls = library_of_site(site)->set_up_calls;
    if (report->reason == REASON_EXIT || !site->live.count ||
        (site_keeper(site) && keeper_is_named(site_keeper(site)) &&
         site_keeper(site)->kept.count >= PILE_LEAST_ROUNDS))
        return false;
    for (size_t i = 0; calls && i < site->stack.count && !site->stack.frames[i].is_user; i++)
        if (matches_any(site->stack.frames[i].function, calls))
            return true;
    return false;
}

static void apply_what_is_known(const struct report *report, struct site *site) {
    const struct keeper *keeper = site_keeper(site);
    if (site_is_seen_reserve(report, site)) {
        conclude(site, POOLS_RESERVE, site->pile.rounds > 1 ? VERDICT_LEVELLED : VERDICT_STEADY,
                 CONCLUSION_RESERVE);
    } else if (keeper && keeper->cause == CAUSE_GARBAGE &&
               keeper->kept.count >= PILE_LEAST_ROUNDS) {
        site->judged.trend.conclusion = CONCLUSION_LEAK;
        site->judged.trend.basis.ground = ONLY_GARBAGE;
    } else if (!has_piled(site)) {
        return;
    } else if (keeper && keeper->cause >= CAUSE_PARAMETERS && keeper->cause <= CAUSE_OPTIMIZER) {
        conclude(site, PART_OF_MODEL, VERDICT_STEADY, CONCLUSION_SET_UP);
    } else if (keeper && keeper->cause == CAUSE_EXPRESSION &&
               site->live.count < site->pile.top.count / 2) {
        conclude(site, WITHIN_ONE_CALL, VERDICT_LEVELLED, CONCLUSION_SET_UP);
    } else if (began_after_the_walk(report, site) || is_being_set_up(report, site)) {
        conclude(site, HOLDER_NOT_YET_SOUGHT, VERDICT_UNDECIDED, CONCLUSION_UNDECIDED);
    } else if (is_bounded(site)) {
        conclude(site, FIXED_SET, VERDICT_LEVELLED, CONCLUSION_SET_UP);
    } else if (library_of_site(site)->role == ROLE_FRAMEWORK && site->memory == MEMORY_NONE &&
               site->pile.top.count <= MOST_SETUP_OBJECTS) {
        conclude(site, FRAMEWORK_SET_UP, VERDICT_UNDECIDED, CONCLUSION_SET_UP);
    }
}

static uint64_t key_of_kind(const struct site *site) {
    return key_with_text(key_with_number(0, site->kind), site->judged.library);
}

static uint64_t key_of_callers_from(const struct site *site, size_t first) {
    uint64_t key = 1;
    for (size_t i = first; i < site->stack.count; i++)
        if (site->stack.frames[i].is_user)
            key = key_with_frame(key, &site->stack.frames[i]);
        else if (frame_is_generated(&site->stack.frames[i]))
            key = key_with_text(key, site->stack.frames[i].file);
    return key;
}

static uint64_t key_of_callers(const struct site *site) {
    return key_of_callers_from(site, 0);
}

/* The same for all that one call of a model makes, whoever wrote its layers. */
static uint64_t key_of_model_call(const struct site *site) {
    size_t outside = 0;
    for (size_t i = 0; i < site->stack.count; i++)
        if (strcmp(site->stack.frames[i].function, library_of_site(site)->layer_call) == 0)
            outside = i + 1;
    return key_of_callers_from(
        site, site->stack.truncated && outside + 2 >= site->stack.count ? 0 : outside);
}

static bool is_kept_by_a_running_layer(const struct site *site) {
    const struct keeper *keeper = site_keeper(site);
    return keeper && strcmp(keeper->local_of, library_of_site(site)->layer_call) == 0;
}

/* Something that the same call made once, after the pile, shows that it was not called again. */
static bool was_called_once(const struct report *report, const struct site *site,
                            const int *members, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const struct site *other = &report->sites[members[i]];
        if (other->allocations == 1 && other->pile.first_work >= site->pile.last_work &&
            key_of_callers(other) == key_of_callers(site))
            return true;
    }
    return false;
}

/* The layers of a model are a loop inside one call of the user's. What only a layer's own locals
 * held had not outlived that call. */
static void excuse_single_call(struct report *report, const int *members, size_t count) {
    bool was_under_way = false;
    for (size_t i = 0; i < count; i++) {
        const struct site *site = &report->sites[members[i]];
        was_under_way |= (site->live.count || is_leak(site)) && is_kept_by_a_running_layer(site);
    }
    for (size_t i = 0; i < count; i++) {
        struct site *site = &report->sites[members[i]];
        if (!is_leak(site) || site->pile.rounds > MOST_LAYERS)
            continue;
        bool is_layers = was_under_way && (!site_keeper(site) || is_kept_by_a_running_layer(site));
        if ((is_layers && !site->live.count) ||
            (site->judged.trend.basis.ground == NEVER_USED_AGAIN &&
             was_called_once(report, site, members, count)))
            conclude(site, WITHIN_ONE_CALL, VERDICT_LEVELLED, CONCLUSION_SET_UP);
        else if (is_layers)
            conclude(site, WITHIN_ONE_CALL, VERDICT_UNDECIDED, CONCLUSION_UNDECIDED);
    }
}

static void excuse_single_calls(struct report *report) {
    uint64_t *keys = report_alloc(report, report->site_count, sizeof *keys);
    for (size_t i = 0; i < report->site_count; i++)
        if (report->sites[i].pool != NO_POOL && library_of_site(&report->sites[i])->layer_call)
            keys[i] = key_of_model_call(&report->sites[i]);
    struct groups calls = group_by_key(report, keys, report->site_count);
    for (size_t call = 0; call < calls.count; call++)
        excuse_single_call(report, group_members(&calls, call), group_size(&calls, call));
}

/* A site with a few blocks, none of which was replaced, may be one part of a pile. */
static bool may_be_a_part(const struct report *report, const struct site *site) {
    return site->pile.top.count && site->pile.rounds < PILE_LEAST_ROUNDS && !is_leak(site) &&
           site->allocations == site->pile.top.count && !is_bounded(site) &&
           site->judged.owner != OWNER_RUNTIME && !site_is_seen_reserve(report, site) &&
           site->judged.trend.basis.ground != PART_OF_MODEL;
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

static uint64_t key_of_container(const struct site *site) {
    const struct keeper *keeper = site_keeper(site);
    return keeper && keeper->cause != CAUSE_VARIABLE && keeper->cause < CAUSE_COMPILE_CACHE
               ? key_with_text(key_of_kind(site), keeper->path)
               : NO_GROUP;
}

static uint64_t key_of_line(const struct site *site) {
    int frame = innermost_user_frame(&site->stack);
    return frame < 0 ? key_of_kind(site)
                     : key_with_frame(key_of_kind(site), &site->stack.frames[frame]);
}

/* A part has too few rounds of its own to tell when "again" is, so that goes by the whole. */
static struct pile as_part_of(const struct pile *whole, struct pile part) {
    uint64_t span = whole->last_work - whole->first_work;
    uint64_t one_round = whole->rounds > 1 ? span / (whole->rounds - 1) : span;
    bool was_used =
        part.last_use_work > whole->last_work + one_round ||
        (part.last_use_work > part.last_work && part.last_use_work - part.last_work > span / 4);
    if (part.used_count || part.unused.count) {
        part.used_count = was_used ? part.top.count : 0;
        part.unused = was_used ? (struct amount){0} : part.top;
    }
    return part;
}

static struct site sum_of(struct report *report, const int *members, size_t count) {
    struct site sum = {.history = merged_history(report, members, count)};
    struct pile *parts = report_alloc(report, count, sizeof *parts);
    for (size_t i = 0; i < count; i++) {
        const struct site *site = &report->sites[members[i]];
        parts[i] = site->pile;
        amount_add(&sum.live, site->live);
        sum.allocations += site->allocations;
    }
    struct pile whole = pile_sum(parts, count);
    for (size_t i = 0; i < count; i++)
        parts[i] = as_part_of(&whole, parts[i]);
    sum.pile = pile_sum(parts, count);
    return sum;
}

static size_t count_callers(const struct report *report, const int *members, size_t count) {
    struct key_index seen = {0};
    for (size_t i = 0; i < count; i++)
        key_index_add(&seen, key_of_callers(&report->sites[members[i]]));
    size_t callers = seen.count;
    key_index_free(&seen);
    return callers;
}

static void judge_group(struct report *report, const int *members, size_t count) {
    struct site sum = sum_of(report, members, count);
    /* Temporaries at many stacks were never all there at once. */
    if (site_greatest(&sum).count <= sum.pile.top.count / 2)
        return;
    struct trend trend = trend_of_site(report, &sum);
    if (trend.conclusion != CONCLUSION_LEAK)
        return;
    trend.basis.stacks = count;
    for (size_t i = 0; i < count; i++) {
        struct site *site = &report->sites[members[i]];
        /* What was there before the rest, and is still in use, is no part of it. */
        if (as_part_of(&sum.pile, site->pile).used_count &&
            site->pile.last_use_work >= sum.pile.last_work)
            continue;
        site->judged.trend = trend;
        site->judged.pile_group = (unsigned)members[0] + 1;
        site->judged.trend.bytes_per_second *=
            (double)site->pile.top.bytes / fmax((double)sum.pile.top.bytes, 1);
        site->judged.trend.count_per_second *=
            (double)site->pile.top.count / (double)sum.pile.top.count;
    }
}

/* Leaves out each stack's temporaries: they were gone before the last stack had made its own, or
 * while most of the others were still there. Returns how many members are left. */
static size_t drop_temporaries(const struct report *report, const int *members, size_t count,
                               int *kept) {
    double last_rise = last_rise_among(report, members, count);
    size_t lasting = 0;
    size_t live = 0;
    for (size_t i = 0; i < count; i++) {
        const struct site *site = &report->sites[members[i]];
        live += site->live.count != 0;
        if (site->live.count || site_last_event(site) >= last_rise)
            kept[lasting++] = members[i];
    }
    if (2 * live <= lasting)
        return lasting;
    for (size_t from = 0, to = 0; to < live; from++)
        if (report->sites[kept[from]].live.count)
            kept[to++] = kept[from];
    return live;
}

/* Stacks that differ only inside a library are one call of the user's, and count once. */
static void judge_groups(struct report *report, uint64_t (*key_of)(const struct site *),
                         size_t least_callers) {
    uint64_t *keys = report_alloc(report, report->site_count, sizeof *keys);
    for (size_t i = 0; i < report->site_count; i++)
        if (may_be_a_part(report, &report->sites[i]))
            keys[i] = key_of(&report->sites[i]);
    struct groups groups = group_by_key(report, keys, report->site_count);
    int *members = report_alloc(report, report->site_count, sizeof *members);
    for (size_t group = 0; group < groups.count; group++) {
        size_t count = drop_temporaries(report, group_members(&groups, group),
                                        group_size(&groups, group), members);
        if (count >= least_callers && count_callers(report, members, count) >= least_callers)
            judge_group(report, members, count);
    }
}

/* A library may reach its first block by another way than the rest, as when it compiles something.
 * With the line and the holder of a leak, that block is a part of it. */
static void adopt_strays(struct report *report) {
    uint64_t *keys = report_alloc(report, report->site_count, sizeof *keys);
    for (size_t i = 0; i < report->site_count; i++)
        if (key_of_container(&report->sites[i]) != NO_GROUP)
            keys[i] = key_with_number(key_of_container(&report->sites[i]),
                                      key_of_callers(&report->sites[i]));
    struct groups groups = group_by_key(report, keys, report->site_count);
    for (size_t group = 0; group < groups.count; group++) {
        const int *members = group_members(&groups, group);
        const struct site *leak = NULL;
        for (size_t i = 0; i < group_size(&groups, group) && !leak; i++)
            leak = is_leak(&report->sites[members[i]]) ? &report->sites[members[i]] : NULL;
        for (size_t i = 0; i < group_size(&groups, group) && leak; i++) {
            struct site *site = &report->sites[members[i]];
            if (!may_be_a_part(report, site))
                continue;
            conclude(site, PART_OF_A_LEAK, leak->judged.trend.verdict, CONCLUSION_LEAK);
            site->judged.pile_group = leak->judged.pile_group;
        }
    }
}

static bool rose_together(const struct pile *one, const struct pile *other) {
    return one->first_work <= other->last_work && other->first_work <= one->last_work;
}

/* By site: its pile, or that of the group that it is a part of. */
static const struct pile **whole_piles(struct report *report) {
    const struct pile **wholes = report_alloc(report, report->site_count, sizeof(void *));
    struct pile *sums = report_alloc(report, report->site_count + 1, sizeof *sums);
    for (size_t i = 0; i < report->site_count; i++) {
        const struct site *site = &report->sites[i];
        pile_add(&sums[site->judged.pile_group], &site->pile);
        wholes[i] = site->judged.pile_group ? &sums[site->judged.pile_group] : &site->pile;
    }
    return wholes;
}

/* A library makes an event, say, for each array. It answers for nothing that the array does not. */
static void find_companions(struct report *report) {
    const struct pile **wholes = whole_piles(report);
    int *piles = report_alloc(report, report->site_count, sizeof *piles);
    size_t count = 0;
    for (size_t i = 0; i < report->site_count; i++) {
        const struct site *site = &report->sites[i];
        if (site->pile.top.bytes && *site->judged.library && !site_is_seen_reserve(report, site) &&
            (is_leak(site) || site->judged.trend.basis.ground == USED_AGAIN))
            piles[count++] = (int)i;
    }
    for (size_t i = 0; i < report->site_count; i++) {
        struct site *site = &report->sites[i];
        if (site->memory != MEMORY_NONE || site->kind == KIND_HANDLE ||
            (site->pile.rounds < PILE_LEAST_ROUNDS && !site->judged.pile_group) ||
            site->judged.trend.conclusion == CONCLUSION_CACHE)
            continue;
        const struct site *best = NULL;
        for (size_t j = 0; j < count; j++) {
            const struct site *blocks = &report->sites[piles[j]];
            if (library_of_site(blocks) == library_of_site(site) &&
                rose_together(wholes[i], wholes[piles[j]]) &&
                (!best || blocks->pile.top.bytes > best->pile.top.bytes))
                best = blocks;
        }
        if (best) {
            conclude(site, GOES_WITH_BLOCKS, best->judged.trend.verdict, CONCLUSION_NO_PILE);
            site->judged.goes_with = (int)(best - report->sites);
        }
    }
}

void judge_sites(struct report *report) {
    for (size_t i = 0; i < report->site_count; i++) {
        report->sites[i].judged.trend = trend_of_site(report, &report->sites[i]);
        apply_what_is_known(report, &report->sites[i]);
    }
    excuse_single_calls(report);
    judge_groups(report, key_of_code, 2);
    judge_groups(report, key_of_container, PILE_LEAST_ROUNDS);
    judge_groups(report, key_of_line, LEAST_CALLERS_OF_A_LINE);
    adopt_strays(report);
    find_companions(report);
}
