#include "tool/model/sites.h"

#include "tool/base/key_index.h"
#include "tool/model/history.h"
#include "tool/model/names.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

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
        redirect(&site->judged.goes_with, destinations);
        for (size_t j = 0; j < site->hold_count; j++)
            redirect(&site->holds[j].holder, destinations);
        for (size_t j = 0; j < site->handover_count; j++)
            redirect(&site->handovers[j].next, destinations);
    }
    for (size_t i = 0; i < report->finding_count; i++) {
        redirect(&report->findings[i].site, destinations);
        redirect(&report->findings[i].holder, destinations);
    }
    for (size_t i = 0; i < report->peak_facts.span_count; i++)
        redirect(&report->peak_facts.spans[i].site, destinations);
}

static uint64_t larger(uint64_t left, uint64_t right) {
    return left > right ? left : right;
}

const struct bucket *bucket_before(const struct history *history, double time) {
    const struct bucket *last = NULL;
    for (size_t i = 0; i < history->count && history->buckets[i].last <= time; i++)
        last = &history->buckets[i];
    return last;
}

struct amount history_greatest(const struct history *history) {
    struct amount most = {0};
    for (size_t i = 0; i < history->count; i++)
        most = (struct amount){larger(most.bytes, history->buckets[i].max_bytes),
                               larger(most.count, history->buckets[i].max_count)};
    return most;
}

double site_last_event(const struct site *site) {
    return site->history.count ? site->history.buckets[site->history.count - 1].last
                               : site->lives.last;
}

bool site_is_left_to_python(const struct site *site) {
    for (size_t i = 0; site->judged.library[0] && i < site->stack.count; i++)
        if (site->stack.frames[i].language == LANGUAGE_PYTHON)
            return true;
    return false;
}

struct amount site_greatest(const struct site *site) {
    struct amount most = history_greatest(&site->history);
    return (struct amount){larger(most.bytes, site->live.bytes),
                           larger(most.count, site->live.count)};
}

bool piles_rose_apart(const struct pile *one, const struct pile *other) {
    return one->first_work > other->last_work || one->last_work < other->first_work;
}

/* Piles that rose side by side share their rounds. One that began after the other had ended adds
 * its own. */
void pile_add(struct pile *sum, const struct pile *part) {
    if (!sum->rounds || !part->rounds) {
        *sum = sum->rounds ? *sum : *part;
        return;
    }
    sum->rounds = piles_rose_apart(sum, part) ? sum->rounds + part->rounds
                                              : larger(sum->rounds, part->rounds);
    sum->is_estimate |= part->is_estimate;
    sum->calls = larger(sum->calls, part->calls);
    amount_add(&sum->top, part->top);
    amount_add(&sum->kept, part->kept);
    amount_add(&sum->unused, part->unused);
    sum->used_count += part->used_count;
    sum->first = part->first < sum->first ? part->first : sum->first;
    sum->last = part->last > sum->last ? part->last : sum->last;
    sum->first_work = part->first_work < sum->first_work ? part->first_work : sum->first_work;
    sum->last_work = larger(sum->last_work, part->last_work);
}

static int earliest_first(const void *left, const void *right) {
    return larger_first(((const struct pile *)right)->first_work,
                        ((const struct pile *)left)->first_work);
}

struct pile pile_sum(struct pile *parts, size_t count) {
    struct pile sum = {0};
    qsort(parts, count, sizeof *parts, earliest_first);
    for (size_t i = 0; i < count; i++)
        pile_add(&sum, &parts[i]);
    return sum;
}

bool site_is_seen_reserve(const struct report *report, const struct site *site) {
    return site->segment_of != NO_POOL && report->pools[site->segment_of].is_seen;
}

uint64_t site_identity(const struct site *site) {
    uint64_t key = key_with_text(key_with_text(0, site->api), kind_names[site->kind]);
    key = key_with_number(key, site->is_released + 2U * (site->segment_of != NO_POOL));
    return key_with_stack(key_with_text(key, memory_names[site->memory]), &site->stack);
}

const struct sample *latest_sample(const struct report *report, enum gauge gauge) {
    for (size_t i = report->footprint.sample_count; i-- > 0;)
        if (report->footprint.samples[i].bytes[gauge] >= 0)
            return &report->footprint.samples[i];
    return NULL;
}

uint64_t largest_device_bytes(const struct report *report) {
    int64_t bytes = 0;
    for (size_t i = 0; i < report->device_count; i++)
        bytes = MAX(bytes, report->devices[i].total_bytes);
    return (uint64_t)bytes;
}

struct amount site_unreleased(const struct site *site) {
    if (site->kept.count >= site->live.count || site->kept.bytes > site->live.bytes)
        return (struct amount){0};
    return (struct amount){site->live.bytes - site->kept.bytes,
                           site->live.count - site->kept.count};
}

struct amount site_counted(const struct site *site, struct amount amount) {
    return (struct amount){memory_is_counted(site->memory) ? amount.bytes : 0, amount.count};
}

void sum_sites(struct report *report) {
    struct totals *totals = &report->totals;
    *totals = (struct totals){.peak_bytes = totals->peak_bytes,
                              .peak_time = totals->peak_time,
                              .peak_block_bytes = totals->peak_block_bytes,
                              .dropped = totals->dropped};
    for (size_t i = 0; i < report->site_count; i++) {
        const struct site *site = &report->sites[i];
        totals->live_bytes += site_counted(site, site->live).bytes;
        totals->live_count += site->live.count;
        totals->allocations += site->is_released ? 0 : site->allocations;
        amount_add(&totals->by_memory[site->memory], site->live);
    }
}

const struct site *site_that_abandoned_an_event(const struct report *report) {
    for (size_t i = 0; i < report->site_count; i++)
        if (report->sites[i].abandoned)
            return &report->sites[i];
    return NULL;
}

bool site_is_growing(const struct site *site) {
    return site->judged.trend.verdict == VERDICT_GROWING &&
           (site->judged.standing == STANDING_PILED_UP ||
            site->judged.standing == STANDING_GROWING);
}

uint64_t site_private_bytes(const struct site *site) {
    if (!*site->judged.library || site->pile.kept.count > site->allocations || !site->allocations)
        return 0;
    return site->captured_bytes / site->allocations * site->pile.kept.count;
}

uint64_t site_weight(const struct site *site) {
    return site_private_bytes(site) + (site->driver_bytes > 0 ? (uint64_t)site->driver_bytes : 0);
}
