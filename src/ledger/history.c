#include "ledger/history.h"

/* The ring then covers the time of two coarse buckets. */
enum { FINE_PER_COARSE = LEDGER_FINE_BUCKETS / 2 };

static size_t size_with(size_t buckets) {
    return sizeof(struct ledger_history) + buckets * sizeof(struct ledger_bucket);
}

static bool is_quiet(const struct ledger_history *history) {
    return history->entry.size == size_with(LEDGER_QUIET_BUCKETS);
}

size_t history_size_needed(const struct ledger_history *history) {
    if (!history)
        return size_with(LEDGER_QUIET_BUCKETS);
    if (is_quiet(history) && history->coarse_count == LEDGER_QUIET_BUCKETS)
        return size_with(LEDGER_COARSE_BUCKETS + LEDGER_FINE_BUCKETS);
    return 0;
}

static void push_fine(struct ledger_history *history, const struct ledger_bucket *bucket) {
    history->buckets[LEDGER_COARSE_BUCKETS + history->fine_total % LEDGER_FINE_BUCKETS] = *bucket;
    atomic_signal_fence(memory_order_release);
    history->fine_total++;
}

void history_move(struct ledger_history *to, const struct ledger_history *from) {
    to->coarse_span = 1;
    for (uint32_t i = 0; from && i < from->coarse_count; i++) {
        to->buckets[to->coarse_count++] = from->buckets[i];
        push_fine(to, &from->buckets[i]);
    }
}

static struct ledger_bucket merged(struct ledger_bucket early, struct ledger_bucket late) {
    late.first_ns = early.first_ns;
    late.min_bytes = early.min_bytes < late.min_bytes ? early.min_bytes : late.min_bytes;
    late.max_bytes = early.max_bytes > late.max_bytes ? early.max_bytes : late.max_bytes;
    late.min_count = early.min_count < late.min_count ? early.min_count : late.min_count;
    late.max_count = early.max_count > late.max_count ? early.max_count : late.max_count;
    if (__builtin_add_overflow(early.events, late.events, &late.events))
        late.events = UINT32_MAX;
    return late;
}

static void halve(struct ledger_history *history) {
    for (size_t i = 0; i < LEDGER_COARSE_BUCKETS / 2; i++)
        history->buckets[i] = merged(history->buckets[2 * i], history->buckets[2 * i + 1]);
    atomic_signal_fence(memory_order_release);
    history->coarse_count = LEDGER_COARSE_BUCKETS / 2;
    if (history->coarse_span <= UINT32_MAX / 2)
        history->coarse_span *= 2;
}

void history_close_bucket(struct ledger_site *site, struct ledger_history *history) {
    uint32_t count = history->coarse_count;
    if (count && history->buckets[count - 1].events < history->coarse_span) {
        history->buckets[count - 1] = merged(history->buckets[count - 1], site->open);
    } else {
        if (count == LEDGER_COARSE_BUCKETS)
            halve(history);
        history->buckets[history->coarse_count] = site->open;
        atomic_signal_fence(memory_order_release);
        history->coarse_count++;
    }
    if (!is_quiet(history))
        push_fine(history, &site->open);
    site->open.events = 0;
    site->open_span = history->coarse_span / FINE_PER_COARSE;
}
