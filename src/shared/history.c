#include "shared/history.h"

/* The ring then covers the time of two coarse buckets. */
enum { FINE_PER_COARSE = LEDGER_FINE_BUCKETS / 2 };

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
        history->coarse[i] = merged(history->coarse[2 * i], history->coarse[2 * i + 1]);
    atomic_signal_fence(memory_order_release);
    history->coarse_count = LEDGER_COARSE_BUCKETS / 2;
    if (history->coarse_span <= UINT32_MAX / 2)
        history->coarse_span = history->coarse_span ? 2 * history->coarse_span : 2;
}

static void close_if_full(struct ledger_site *site, struct ledger_history *history) {
    if (!history || !site->open.events || site->open.events < site->open_span)
        return;
    uint32_t count = history->coarse_count;
    if (count && history->coarse[count - 1].events < history->coarse_span) {
        history->coarse[count - 1] = merged(history->coarse[count - 1], site->open);
    } else {
        if (count == LEDGER_COARSE_BUCKETS)
            halve(history);
        history->coarse[history->coarse_count] = site->open;
        atomic_signal_fence(memory_order_release);
        history->coarse_count++;
    }
    history->fine[history->fine_total % LEDGER_FINE_BUCKETS] = site->open;
    atomic_signal_fence(memory_order_release);
    history->fine_total++;
    site->open.events = 0;
    site->open_span = history->coarse_span / FINE_PER_COARSE;
}

void history_add(struct ledger_site *site, struct ledger_history *history,
                 struct ledger_event event) {
    close_if_full(site, history);
    history_widen(&site->open, event);
}

void history_catch_up(struct ledger_site *site, struct ledger_history *history) {
    for (uint32_t i = 0; i < site->waiting_count && i < LEDGER_WAITING_EVENTS; i++)
        history_add(site, history, site->waiting[i]);
    atomic_signal_fence(memory_order_release);
    site->waiting_count = 0;
    close_if_full(site, history);
}
