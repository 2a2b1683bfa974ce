#include "tool/model/history.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { MERGED_BUCKETS = 64, MERGED_RECENT_BUCKETS = 32 };

/* What is left of a coarse bucket when `fine` buckets take over from the end of the first of them.
 * An extreme that they account for may not have been reached by then. */
static struct bucket part_before(struct bucket whole, const struct bucket *fine, size_t count,
                                 uint64_t events) {
    struct bucket part = whole;
    for (const struct bucket *later = fine + 1; later < fine + count; later++) {
        if (later->first > whole.last)
            break;
        if (later->max_count == whole.max_count)
            part.max_count = fine->max_count;
        if (later->max_bytes == whole.max_bytes)
            part.max_bytes = fine->max_bytes;
        if (later->min_count == whole.min_count)
            part.min_count = fine->min_count;
        if (later->min_bytes == whole.min_bytes)
            part.min_bytes = fine->min_bytes;
    }
    part.events = events;
    part.last = fine->last;
    part.last_bytes = fine->last_bytes;
    part.last_count = fine->last_count;
    return part;
}

struct history history_in_one_row(struct report *report, const struct history *history) {
    const struct bucket *fine = history->recent;
    size_t fine_count = history->recent_count;
    uint64_t fine_events = 0;
    for (size_t i = 0; i < fine_count; i++)
        fine_events += fine[i].events;
    if (!fine_events || !history->count)
        return (struct history){.buckets = history->buckets, .count = history->count};

    size_t count = history->count;
    while (count && history->buckets[count - 1].events <= fine_events)
        fine_events -= history->buckets[--count].events;
    struct bucket *buckets = report_alloc(report, count + fine_count, sizeof *buckets);
    memcpy(buckets, history->buckets, count * sizeof *buckets);
    if (count && fine_events) {
        struct bucket *last = &buckets[count - 1];
        *last = part_before(*last, fine, fine_count, last->events - fine_events + fine->events);
        fine++;
        fine_count--;
    }
    memcpy(buckets + count, fine, fine_count * sizeof *buckets);
    return (struct history){.buckets = buckets, .count = count + fine_count};
}

/* Histories are added up by a sweep over the two ends of every bucket. From `time` on, a part holds
 * `held`; it reached `most` meanwhile. */
struct change {
    double time;
    size_t order; /* keeps the changes of one part in turn when their times are equal */
    size_t part;
    uint64_t events;
    struct amount held, most;
};

static int by_time(const void *left, const void *right) {
    const struct change *a = left;
    const struct change *b = right;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

static uint64_t smaller(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static uint64_t larger(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

struct changes {
    struct change *items;
    size_t count;
};

static void add_change(struct report *report, struct changes *changes, struct change change) {
    if (!isfinite(change.time))
        return;
    changes->items = report_grow(report, changes->items, changes->count, sizeof change);
    change.order = changes->count;
    changes->items[changes->count++] = change;
}

/* Between the ends of a bucket a part counts with its minimum, so that no floor is overstated. */
static void add_part(struct report *report, struct changes *changes, const struct history *history,
                     size_t part) {
    struct history series = history_in_one_row(report, history);
    uint64_t count_before = 0;
    for (size_t i = 0; i < series.count; i++) {
        const struct bucket *bucket = &series.buckets[i];
        struct amount least = {bucket->min_bytes, bucket->min_count};
        struct amount most = {bucket->max_bytes, bucket->max_count};
        struct amount last = {bucket->last_bytes, bucket->last_count};
        uint64_t to_least = larger(least.count, count_before) - smaller(least.count, count_before);
        uint64_t early = bucket->events > 1 ? smaller(larger(to_least, 1), bucket->events - 1) : 0;
        if (early)
            add_change(report, changes,
                       (struct change){bucket->first, 0, part, early, least, least});
        add_change(report, changes,
                   (struct change){bucket->last, 0, part, bucket->events - early, last, most});
        count_before = last.count;
    }
}

static void absorb(struct bucket *bucket, const struct bucket *next) {
    if (!bucket->events) {
        *bucket = *next;
        return;
    }
    bucket->last = next->last;
    bucket->events += next->events;
    bucket->min_bytes = smaller(bucket->min_bytes, next->min_bytes);
    bucket->max_bytes = larger(bucket->max_bytes, next->max_bytes);
    bucket->last_bytes = next->last_bytes;
    bucket->min_count = smaller(bucket->min_count, next->min_count);
    bucket->max_count = larger(bucket->max_count, next->max_count);
    bucket->last_count = next->last_count;
}

/* One bucket of the sum for each change. */
static struct bucket *sweep(struct report *report, const struct changes *changes, size_t parts) {
    struct amount *held = report_alloc(report, parts, sizeof *held);
    struct bucket *steps = report_alloc(report, changes->count, sizeof *steps);
    struct amount sum = {0};
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        struct amount rest = {sum.bytes - held[change->part].bytes,
                              sum.count - held[change->part].count};
        held[change->part] = change->held;
        sum = (struct amount){rest.bytes + change->held.bytes, rest.count + change->held.count};
        steps[i] = (struct bucket){
            .first = change->time,
            .last = change->time,
            .events = change->events,
            .min_bytes = sum.bytes,
            .max_bytes = rest.bytes + change->most.bytes,
            .last_bytes = sum.bytes,
            .min_count = sum.count,
            .max_count = rest.count + change->most.count,
            .last_count = sum.count,
        };
    }
    return steps;
}

/* Gathers steps into at most `most` buckets with about the same number of events. */
static size_t gather(struct bucket *buckets, size_t most, const struct bucket *steps,
                     size_t count) {
    double width = 0;
    for (size_t i = 0; i < count; i++)
        width += (double)steps[i].events;
    width /= (double)most;
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        if (!used || (used < most && (double)buckets[used - 1].events >= width))
            used++;
        absorb(&buckets[used - 1], &steps[i]);
    }
    return used;
}

struct history history_merge(struct report *report, const struct history *parts, size_t count) {
    if (count == 1)
        return parts[0];
    struct changes changes = {0};
    for (size_t part = 0; part < count; part++)
        add_part(report, &changes, &parts[part], part);
    struct history merged = {0};
    if (!changes.count)
        return merged;
    qsort(changes.items, changes.count, sizeof *changes.items, by_time);
    struct history steps = {.buckets = sweep(report, &changes, count), .count = changes.count};

    merged.buckets = report_alloc(report, MERGED_BUCKETS, sizeof *merged.buckets);
    merged.count = gather(merged.buckets, MERGED_BUCKETS, steps.buckets, steps.count);
    if (steps.count > MERGED_BUCKETS) {
        merged.recent_count = MERGED_RECENT_BUCKETS;
        merged.recent = report_alloc(report, MERGED_RECENT_BUCKETS, sizeof *merged.recent);
        for (size_t i = 0; i < MERGED_RECENT_BUCKETS; i++)
            merged.recent[i] = steps.buckets[steps.count - MERGED_RECENT_BUCKETS + i];
    }
    return merged;
}

struct history history_of_tops(struct report *report, const struct history *history) {
    struct history row = history_in_one_row(report, history);
    struct bucket *tops = report_alloc(report, row.count, sizeof *tops);
    struct amount top = {0};
    for (size_t i = 0; i < row.count; i++) {
        tops[i] = row.buckets[i];
        tops[i].min_bytes = top.bytes;
        tops[i].min_count = top.count;
        top.bytes = tops[i].last_bytes = tops[i].max_bytes = larger(top.bytes, tops[i].max_bytes);
        top.count = tops[i].last_count = tops[i].max_count = larger(top.count, tops[i].max_count);
    }
    return (struct history){.buckets = tops, .count = row.count};
}

struct history history_between(struct history row, double start, double end) {
    while (row.count && row.buckets[row.count - 1].last > end)
        row.count--;
    for (; row.count && row.buckets->last < start; row.count--)
        row.buckets++;
    return row;
}

struct amount history_least(struct history row) {
    struct amount least = {INT64_MAX, INT64_MAX};
    for (size_t i = 0; i < row.count; i++)
        least = (struct amount){MIN(least.bytes, row.buckets[i].min_bytes),
                                MIN(least.count, row.buckets[i].min_count)};
    return least;
}

uint64_t history_events(struct history row) {
    uint64_t events = 0;
    for (size_t i = 0; i < row.count; i++)
        events += row.buckets[i].events;
    return events;
}
