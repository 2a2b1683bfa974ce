#include "tool/judge/large_blocks.h"

#include "shared/pile.h"
#include "tool/base/key_index.h"
#include "tool/base/memory.h"
#include "tool/judge/categories.h"
#include "tool/model/sites.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { MOST_LARGEST = 10, MOST_SAVINGS = 10 };

/* A saving of less than this part of the peak is not worth a change. */
enum { LEAST_SHARE = 50 };

struct timeline {
    struct report *report;
    const struct span *spans;
    size_t count;
    bool at_failure;
    size_t moments[2];        /* the ticks of the account: for the driver's blocks, and a pool's */
    struct portion *portions; /* by span */
    uint64_t *keys;           /* of those */
};

static bool is_pooled(const struct timeline *timeline, const struct span *span) {
    return timeline->report->sites[span->site].pool != NO_POOL;
}

static uint64_t level_of(const struct span *tick, bool of_pools) {
    return of_pools ? tick->block_bytes : tick->live_bytes;
}

/* Where the peak recurs, the second time: by then every block was made in the timeline's sight. */
static size_t tick_of_peak(const struct timeline *timeline, bool of_pools) {
    size_t best = 0, times = 0;
    for (size_t tick = 0; tick < timeline->count; tick++) {
        uint64_t level = level_of(&timeline->spans[tick], of_pools);
        uint64_t highest = level_of(&timeline->spans[best], of_pools);
        times = level > highest ? 0 : times;
        if (level >= highest && times++ < 2)
            best = tick;
    }
    return best;
}

static bool is_live_then(const struct timeline *timeline, size_t index) {
    const struct span *span = &timeline->spans[index];
    if (span->site == NO_SITE ||
        site_is_seen_reserve(timeline->report, &timeline->report->sites[span->site]))
        return false;
    size_t moment = timeline->moments[is_pooled(timeline, span)];
    return timeline->at_failure ? span->was_live_at_failure
                                : index <= moment && moment <= span->died;
}

static const struct span *best_shaped(const struct timeline *timeline, const struct span *span) {
    for (const struct span *other = timeline->spans; other < timeline->spans + timeline->count;
         other++)
        if (other->is_shaped_by_view && !span->is_shaped_by_view && other->site == span->site &&
            other->bytes == span->bytes && strcmp(other->layer, span->layer) == 0)
            return other;
    return span;
}

static int largest_first(const void *left, const void *right) {
    const struct large_block *a = left, *b = right;
    int order = larger_first(a->bytes, b->bytes);
    order = order ? order : larger_first(a->count, b->count);
    return order ? order : a->site - b->site;
}

static void list_largest(const struct timeline *timeline, struct account *account) {
    struct key_index alike = {0};
    account->largest = report_alloc(timeline->report, timeline->count, sizeof *account->largest);
    for (size_t i = 0; i < timeline->count; i++) {
        const struct span *span = &timeline->spans[i];
        const struct portion *portion = &timeline->portions[i];
        if (!is_live_then(timeline, i) || portion->category > CATEGORY_DATA)
            continue;
        /* A pool may hand out a block that is a little too large. */
        uint64_t key =
            key_with_text(key_with_text(timeline->keys[i], span->layer), span->element_type);
        key = key_with_number(key, span->shape.count ? 0 : span->bytes);
        for (size_t j = 0; j < span->shape.count; j++)
            key = key_with_number(key, span->shape.items[j]);
        struct large_block *block = &account->largest[key_index_add(&alike, key)];
        if (!block->count)
            *block = (struct large_block){span->site,
                                          span->bytes,
                                          0,
                                          portion->category,
                                          portion->holder,
                                          span->layer,
                                          span->element_type,
                                          best_shaped(timeline, span)->shape,
                                          timeline->report->sites[span->site].made_in_backward};
        block->count++;
    }
    qsort(account->largest, alike.count, sizeof *account->largest, largest_first);
    account->largest_count = MIN(alike.count, MOST_LARGEST);
    key_index_free(&alike);
}

/* What is still live may yet be used, unless the program is over or cannot go on. */
static bool is_decided(const struct timeline *timeline, const struct span *span) {
    return !span->is_unseen && (!span->is_live || !span->was_used || timeline->at_failure ||
                                report_has_ended(timeline->report));
}

/* The first tick in which it was live without need. */
static size_t first_idle_tick(const struct timeline *timeline, const struct span *span) {
    return span->was_used ? span->used + 1 : (size_t)(span - timeline->spans);
}

/* A variable may have had the block only while it was needed, and something else since. */
static bool is_kept_idle_by_its_holder(const struct timeline *timeline, size_t index) {
    for (size_t i = 0; i < timeline->count && *timeline->portions[index].holder; i++)
        if (timeline->keys[i] == timeline->keys[index] && timeline->spans[i].was_held_while_idle &&
            strcmp(holder_of_span(timeline->report, &timeline->spans[i]),
                   timeline->portions[index].holder) == 0)
            return true;
    return false;
}

/* A model is loaded to be there, and a library's memory and an expression's are not the user's to
 * release. A leak has its own advice. */
static bool can_go(const struct timeline *timeline, size_t index) {
    const struct span *span = &timeline->spans[index];
    const struct site *site = &timeline->report->sites[span->site];
    const struct portion *portion = &timeline->portions[index];
    if (site->judged.standing <= STANDING_GROWING || site->judged.owner == OWNER_KEPT)
        return false;
    /* After a failure nothing shows what the program would have used next. */
    if (timeline->at_failure)
        return portion->category == CATEGORY_DATA && span->was_used &&
               is_kept_idle_by_its_holder(timeline, index);
    if (portion->category == CATEGORY_WEIGHTS || portion->category == CATEGORY_OPTIMIZER)
        return !span->was_used;
    if (site->pool == NO_POOL)
        return portion->category == CATEGORY_DATA || portion->category == CATEGORY_TEMPORARIES;
    return portion->category == CATEGORY_GRADIENTS ||
           (portion->category == CATEGORY_DATA && is_kept_idle_by_its_holder(timeline, index));
}

static bool is_idle_then(const struct timeline *timeline, size_t index) {
    const struct span *span = &timeline->spans[index];
    return is_live_then(timeline, index) && is_decided(timeline, span) &&
           first_idle_tick(timeline, span) <= timeline->moments[is_pooled(timeline, span)] &&
           can_go(timeline, index);
}

/* The most that was in use while none of a site's blocks was live, as far as histories show it. */
static uint64_t peak_apart_from(const struct report *report, const struct site *site) {
    uint64_t most = 0;
    if (site->pool == NO_POOL || !site->history.count)
        return 0;
    const struct history *all = &report->pools[site->pool].in_use_history;
    for (const struct bucket *it = all->buckets; it < all->buckets + all->count; it++)
        if (it->last < site->history.buckets->first ||
            (!site->live.count && it->first > site_last_event(site)))
            most = MAX(most, it->max_bytes);
    return most;
}

/* Plays the timeline again without the idle part of each of a group's lives. One whose end was
 * out of sight is taken to be like the others. */
static uint64_t saved_without(const struct timeline *timeline, uint64_t key,
                              const struct saving *saving) {
    const struct report *report = timeline->report;
    const struct site *site = &report->sites[saving->site];
    bool of_pools = site->pool != NO_POOL;
    const struct peak_facts *facts = &report->peak_facts;
    uint64_t earlier = of_pools ? facts->earlier_block_bytes : facts->earlier_live_bytes;
    int64_t *changes = memory_alloc(timeline->count + 1, sizeof *changes);
    for (const struct span *span = timeline->spans; span < timeline->spans + timeline->count;
         span++) {
        size_t first = first_idle_tick(timeline, span);
        if (timeline->keys[span - timeline->spans] != key || first > span->died)
            continue;
        changes[first] += (int64_t)span->bytes;
        changes[span->died + 1] -= (int64_t)span->bytes;
        earlier -= span->was_in_earlier_peak && !span->was_used ? MIN(span->bytes, earlier) : 0;
    }
    int64_t after = (int64_t)MAX(earlier, peak_apart_from(report, site));
    int64_t idle = 0;
    for (size_t tick = 0; tick < timeline->count; tick++) {
        idle += changes[tick];
        after = MAX(after, (int64_t)level_of(&timeline->spans[tick], of_pools) - idle);
    }
    free(changes);
    int64_t before = (int64_t)level_of(&timeline->spans[timeline->moments[of_pools]], of_pools);
    return (uint64_t)MIN(MAX(before - after, 0), (int64_t)saving->idle.bytes);
}

static int best_first(const void *left, const void *right) {
    const struct saving *a = left, *b = right;
    int order = larger_first(a->saved_bytes, b->saved_bytes);
    return order ? order : a->site - b->site;
}

static void list_savings(const struct timeline *timeline, struct account *account) {
    struct report *report = timeline->report;
    struct key_index groups = {0};
    struct saving *savings = report_alloc(report, timeline->count, sizeof *savings);
    uint64_t *keys = report_alloc(report, timeline->count, sizeof *keys);
    size_t *latest = report_alloc(report, timeline->count, sizeof *latest);
    for (size_t i = 0; i < timeline->count; i++) {
        const struct span *span = &timeline->spans[i];
        if (!is_idle_then(timeline, i))
            continue;
        *(span->was_used ? &account->past_use_bytes : &account->never_used_bytes) += span->bytes;
        size_t at = key_index_add(&groups, timeline->keys[i]);
        struct saving *saving = &savings[at];
        if (!saving->idle.count)
            *saving = (struct saving){span->site, timeline->portions[i].holder,
                                      timeline->portions[i].category, .is_never_used = true};
        keys[at] = timeline->keys[i];
        amount_add(&saving->idle, (struct amount){span->bytes, 1});
        if (span->was_used && span->used >= latest[at]) {
            latest[at] = span->used;
            saving->is_never_used = false;
            saving->last_use = span->last_use;
            saving->was_used_in_backward = span->was_used_in_backward;
        }
    }
    account->savings = savings;
    for (size_t i = 0; i < groups.count; i++) {
        bool of_pools = report->sites[savings[i].site].pool != NO_POOL;
        uint64_t least =
            level_of(&timeline->spans[timeline->moments[of_pools]], of_pools) / LEAST_SHARE;
        if (savings[i].idle.bytes >= least)
            savings[i].saved_bytes = timeline->at_failure
                                         ? savings[i].idle.bytes
                                         : saved_without(timeline, keys[i], &savings[i]);
        if (savings[i].saved_bytes && savings[i].saved_bytes >= least)
            savings[account->saving_count++] = savings[i];
    }
    qsort(savings, account->saving_count, sizeof *savings, best_first);
    account->saving_count = MIN(account->saving_count, MOST_SAVINGS);
    key_index_free(&groups);
}

static void sort_spans(struct timeline *timeline) {
    struct report *report = timeline->report;
    for (size_t i = 0; i < timeline->count; i++)
        timeline->keys[i] =
            timeline->spans[i].site == NO_SITE ? NO_GROUP : (uint64_t)timeline->spans[i].site + 1;
    struct groups sites = group_by_key(report, timeline->keys, timeline->count);
    for (size_t group = 0; group < sites.count; group++) {
        const int *members = group_members(&sites, group);
        const struct site *site = &report->sites[timeline->spans[*members].site];
        struct portion portions[MOST_PORTIONS];
        size_t count = portions_of(report, site, site->pile.top, portions);
        for (const int *at = members; at < members + group_size(&sites, group); at++) {
            timeline->portions[*at] =
                portion_of_span(report, &timeline->spans[*at], portions, count);
            timeline->keys[*at] = key_of_portion(site, &timeline->portions[*at]);
        }
    }
}

static bool has_run_out(const struct report *report) {
    for (size_t i = 0; i < report->finding_count; i++)
        if (report->findings[i].type == FINDING_ALLOCATION_FAILURE &&
            (report->peak_facts.failure_tick || report->findings[i].judged.matters))
            return true;
    return false;
}

void find_large_blocks(struct report *report, struct account *account, bool at_failure) {
    const struct peak_facts *facts = &report->peak_facts;
    if (!facts->span_count || (at_failure && !facts->failure_tick))
        return;
    struct timeline timeline = {
        report,
        facts->spans,
        facts->span_count,
        at_failure,
        .portions = report_alloc(report, facts->span_count, sizeof *timeline.portions),
        .keys = report_alloc(report, facts->span_count, sizeof *timeline.keys)};
    for (int of_pools = 0; of_pools < 2; of_pools++)
        timeline.moments[of_pools] =
            at_failure ? facts->failure_tick - 1 : tick_of_peak(&timeline, of_pools);
    sort_spans(&timeline);
    list_largest(&timeline, account);
    /* A program that has run no kernel, or was cut short by a failure, has had no chance. */
    if (facts->commands >= PILE_LEAST && !report->judged.is_incomplete &&
        (at_failure || !has_run_out(report)))
        list_savings(&timeline, account);
}
