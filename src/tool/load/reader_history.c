/* A site's history. The recorder may have been killed, or may be at work, in the middle of a change
 * to it, so buckets that are out of order or contradict themselves are skipped without a word. */
#include "shared/history.h"
#include "tool/load/reader_parts.h"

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

/* Puts the waiting events into copies of the site and its history, as the recorder would have.
 * Those that it has already put there are left out. */
static void catch_up(struct ledger_site *site, struct ledger_history *past) {
    past->coarse_count = (uint32_t)smaller(past->coarse_count, LEDGER_COARSE_BUCKETS);
    uint64_t closed_ns = past->fine[(past->fine_total - 1) % LEDGER_FINE_BUCKETS].last_ns;
    if (site->open.first_ns < closed_ns)
        site->open.events = 0;
    for (size_t i = 0; i < smaller(site->waiting_count, LEDGER_WAITING_EVENTS); i++)
        if (site->waiting[i].ns >= (site->open.events ? site->open.last_ns : closed_ns))
            history_add(site, past, site->waiting[i]);
}

struct history ledger_read_history(struct report *report, const struct ledger_site *stored_site,
                                   const struct ledger_history *stored_past) {
    struct ledger_site site = *stored_site;
    struct ledger_history past = stored_past ? *stored_past : (struct ledger_history){0};
    catch_up(&site, &past);
    struct bucket_list coarse =
        read_buckets(report, past.coarse, LEDGER_COARSE_BUCKETS, 0, past.coarse_count, &site.open);
    struct history history = {.buckets = coarse.items, .count = coarse.count};

    /* A short history is fine enough as it is. */
    if (past.fine_total > LEDGER_WAITING_EVENTS) {
        size_t count = smaller(past.fine_total, LEDGER_FINE_BUCKETS);
        struct bucket_list fine = read_buckets(report, past.fine, LEDGER_FINE_BUCKETS,
                                               past.fine_total - count, count, &site.open);
        history.recent = fine.items;
        history.recent_count = fine.count;
    }
    return history;
}
