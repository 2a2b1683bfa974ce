/* A site's history. The recorder may have been killed, or may be at work, in the middle of a change
 * to it, so buckets that are out of order or contradict themselves are skipped without a word. */
#include "ledger/reader_parts.h"

struct bucket_list {
    struct bucket *items;
    size_t count;
    uint64_t last_ns;
};

static bool is_sound(const struct ledger_bucket *bucket) {
    return bucket->events && bucket->first_ns <= bucket->last_ns &&
           bucket->min_bytes <= bucket->last_bytes && bucket->last_bytes <= bucket->max_bytes &&
           bucket->min_count <= bucket->last_count && bucket->last_count <= bucket->max_count &&
           bucket->max_bytes <= LEDGER_LARGEST_FIGURE;
}

static void append(struct bucket_list *list, const struct ledger_bucket *bucket) {
    if (!is_sound(bucket) || bucket->first_ns < list->last_ns)
        return;
    list->last_ns = bucket->last_ns;
    list->items[list->count++] = (struct bucket){
        .first = seconds_of(bucket->first_ns),
        .last = seconds_of(bucket->last_ns),
        .events = bucket->events,
        .min_bytes = bucket->min_bytes,
        .max_bytes = bucket->max_bytes,
        .last_bytes = bucket->last_bytes,
        .min_count = bucket->min_count,
        .max_count = bucket->max_count,
        .last_count = bucket->last_count,
    };
}

/* The `count` buckets of a ring of `size`, from its `first`, and then the open one. */
static struct bucket_list read_buckets(struct report *report, const struct ledger_bucket *ring,
                                       size_t size, uint64_t first, size_t count,
                                       const struct ledger_bucket *open) {
    struct bucket_list list = {.items = report_alloc(report, count + 1, sizeof *list.items)};
    for (size_t i = 0; i < count; i++)
        append(&list, &ring[(first + i) % size]);
    append(&list, open);
    return list;
}

static size_t smaller(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

struct history ledger_read_history(struct report *report, const struct ledger_site *site,
                                   const struct ledger_history *past) {
    size_t capacity = past ? LEDGER_ITEM_COUNT(past, buckets) : 0;
    size_t count = past ? smaller(past->coarse_count, smaller(capacity, LEDGER_COARSE_BUCKETS)) : 0;
    struct bucket_list coarse =
        read_buckets(report, past ? past->buckets : NULL, count, 0, count, &site->open);
    struct history history = {.buckets = coarse.items, .count = coarse.count};

    if (capacity >= LEDGER_COARSE_BUCKETS + LEDGER_FINE_BUCKETS && past->fine_total) {
        count = smaller(past->fine_total, LEDGER_FINE_BUCKETS);
        struct bucket_list fine =
            read_buckets(report, &past->buckets[LEDGER_COARSE_BUCKETS], LEDGER_FINE_BUCKETS,
                         past->fine_total - count, count, &site->open);
        history.recent = fine.items;
        history.recent_count = fine.count;
    }
    return history;
}
