/* The sites and their accounts: what is live at each and in all, its history, and the peak. */
#include "ledger/history.h"
#include "recorder/intern.h"
#include "recorder/state.h"

OUT_OF_LINE static ledger_ref find_or_add(struct ledger_site_key key) {
    recorder_lock();
    ledger_ref site = intern(LEDGER_SITE, &key, sizeof key,
                             sizeof(struct ledger_site) - sizeof(struct ledger_entry));
    recorder_unlock();
    return site;
}

ledger_ref site_of(struct call *call, const struct creation *creation, struct ledger_trace trace) {
    ledger_ref api = call_api(call);
    uint16_t flags = call->api->site_flags | creation->site_flags;
    uint64_t trace_word = (uint64_t)trace.script << 32 | trace.native;
    uint64_t call_word =
        (uint64_t)api << 32 | (uint64_t)flags << 16 | creation->memory << 8 | creation->kind;
    struct recent_site *recent =
        &call->thread->recent_sites[(trace.native ^ trace.script) / 8 % RECENT_SITES];
    if (UNLIKELY(recent->trace != trace_word || recent->call != call_word || !recent->site)) {
        struct ledger_site_key key = {trace, api, (uint8_t)creation->kind,
                                      (uint8_t)creation->memory, flags};
        *recent = (struct recent_site){trace_word, call_word, find_or_add(key)};
    }
    return recent->site;
}

ledger_ref record_site(struct call *call, const struct creation *creation) {
    return call->thread ? site_of(call, creation, call_trace(call)) : 0;
}

COLD static void close_bucket(struct ledger_site *site) {
    struct ledger_history *history = site->history ? ledger_at(site->history) : NULL;
    size_t size = history_size_needed(history);
    if (size) {
        struct ledger_history *larger = ledger_reserve(LEDGER_HISTORY, size);
        if (!larger)
            return; /* the open bucket just gets wider */
        history_move(larger, history);
        site->history = ledger_publish(larger);
        history = larger;
    }
    history_close_bucket(site, history);
}

static inline uint64_t change(struct ledger_site *site, int64_t bytes, int64_t count,
                              uint64_t now) {
    struct ledger_header *header = ledger;
    if (now < header->last_event_ns)
        now = header->last_event_ns;
    header->last_event_ns = now;
    header->events++;

    /* A site's first change since the peak saves what it held then. */
    if (site->peak_epoch != header->peak_epoch) {
        site->bytes_at_peak = site->live_bytes;
        site->count_at_peak = site->live_count;
        atomic_signal_fence(memory_order_release);
        site->peak_epoch = header->peak_epoch;
    }
    if (history_is_due(site))
        close_bucket(site);
    site->live_bytes += (uint64_t)bytes;
    site->live_count += (uint64_t)count;
    history_note(site, now);

    if (site->key.flags & SITE_POOLED_BY_DRIVER)
        header->overhead_bytes[OVERHEAD_POOL_RESERVE] -= bytes;
    if (memory_is_counted(site->key.memory)) {
        header->live_bytes += (uint64_t)bytes;
        if (header->live_bytes > header->peak_bytes) {
            header->peak_bytes = header->live_bytes;
            header->peak_ns = now;
            header->peak_epoch++;
        }
    }
    return now;
}

uint64_t site_gain(struct ledger_site *site, uint64_t bytes, uint64_t now) {
    if (!site->allocations || bytes < site->smallest_bytes)
        site->smallest_bytes = bytes;
    if (bytes > site->largest_bytes)
        site->largest_bytes = bytes;
    site->allocations++;
    site->allocated_bytes += bytes;
    return change(site, (int64_t)bytes, 1, now);
}

void site_enlarge(struct ledger_site *site, uint64_t bytes, uint64_t now) {
    site->allocated_bytes += bytes;
    change(site, (int64_t)bytes, 0, now);
}

uint64_t site_lose(struct ledger_site *site, uint64_t bytes, uint64_t now) {
    return change(site, -(int64_t)bytes, -1, now);
}
