/* The sites and their accounts: what is live at each and in all, its history, and the peak. */
#include "preload/record/state.h"
#include "preload/store/intern.h"
#include "shared/history.h"
#include "shared/pile.h"

#include <string.h>

/* A guess at the site of each stack, to be checked against the site's key. Stacks have their places
 * in the order in which they were first seen, which is often the order in which they come again. */
static _Atomic ledger_ref guesses[1 << 15];

static bool is_site(ledger_ref ref, struct ledger_site_key key) {
    const struct ledger_site_key *its = &((const struct ledger_site *)ledger_at(ref))->key;
    return ref && its->trace.native == key.trace.native && its->trace.script == key.trace.script &&
           its->api == key.api && its->kind == key.kind && its->memory == key.memory &&
           its->gpu_api == key.gpu_api && its->flags == key.flags;
}

OUT_OF_LINE static ledger_ref find_or_add(struct ledger_site_key key) {
    _Atomic ledger_ref *guess =
        &guesses[(key.trace.native / 512 + key.trace.script / 8 + key.kind * 1021) %
                 COUNT_OF(guesses)];
    ledger_ref site = atomic_load_explicit(guess, memory_order_acquire);
    if (is_site(site, key))
        return site;
    recorder_lock();
    site = intern(LEDGER_SITE, &key, sizeof key,
                  sizeof(struct ledger_site) - sizeof(struct ledger_entry));
    struct ledger_site *entry = ledger_at(site);
    if (site && key.memory == MEMORY_POOLED && !entry->total)
        entry->total = pool_total(key.api, key.gpu_api, key.flags & SITE_ON_HOST);
    pools_open_totals();
    recorder_unlock();
    atomic_store_explicit(guess, site, memory_order_release);
    return site;
}

void site_prefetch_accounts(const struct ledger_site *site) {
    const char *first = (const char *)&site->lives.top_count;
    const char *last = (const char *)&site->waiting_count;
#pragma GCC unroll 4
    for (const char *at = first; at < last; at += CACHE_LINE)
        prefetch_to_write(at);
    prefetch_to_write(last);
}

ledger_ref site_of(struct call *call, const struct creation *creation) {
    struct ledger_trace trace = call_trace(call);
    struct ledger_site_key key = {trace,
                                  call_api(call),
                                  (uint8_t)creation->kind,
                                  (uint8_t)creation->memory,
                                  (uint8_t)call->api->gpu_api,
                                  creation->site_flags};
    ledger_ref *note = tracer_note(call->thread->tracer);
    ledger_ref site = *note;
    if (UNLIKELY(!is_site(site, key)))
        *note = site = find_or_add(key);
    if (site != atomic_load_explicit(&call->thread->journal.site, memory_order_relaxed))
        site_prefetch_accounts(ledger_at(site));
    return site;
}

void sites_forget(void) {
    memset(guesses, 0, sizeof guesses);
}

ledger_ref record_site(struct call *call, const struct creation *creation) {
    return call->thread ? site_of(call, creation) : 0;
}

/* Most of a framework's sites only ever have a temporary or two. Once one has kept below its top
 * for a while, narrow buckets would say nothing more, and they cost a third of each event. */
enum { CALM_CATCH_UPS = 3, CALM_SPAN = 512 };

static void widen_if_calm(struct ledger_site *site) {
    if (!site->total || site->lives.top_count >= PILE_LEAST)
        return;
    if (site->calm_catch_ups < CALM_CATCH_UPS)
        site->calm_catch_ups++;
    if (site->calm_catch_ups == CALM_CATCH_UPS && site->open_span < CALM_SPAN)
        site->open_span = CALM_SPAN;
}

void site_note_top(struct ledger_site *site) {
    if (site->calm_catch_ups == CALM_CATCH_UPS)
        site->open_span = 0;
    site->calm_catch_ups = 0;
}

OUT_OF_LINE static void catch_up(struct ledger_site *site) {
    if (!site->history) {
        const void *entry = ledger_reserve(LEDGER_HISTORY, sizeof(struct ledger_history));
        site->history = entry ? ledger_publish(entry) : 0;
    }
    history_catch_up(site, site->history ? ledger_at(site->history) : NULL);
    widen_if_calm(site);
}

static inline void add_event(struct ledger_site *site, int64_t bytes, int64_t count, uint64_t now) {
    if (UNLIKELY(history_is_due(site)))
        catch_up(site);
    site->live_bytes += (uint64_t)bytes;
    site->live_count += (uint64_t)count;
    history_note(site, now);
}

static inline void change_pool(const struct ledger_site *site, int64_t bytes, int64_t count,
                               uint64_t now) {
    struct ledger_header *header = ledger;
    add_event(ledger_at(site->total), bytes, count, now);
    header->block_bytes += (uint64_t)bytes;
    if (UNLIKELY(header->block_bytes > header->block_peak_bytes))
        header->block_peak_bytes = header->block_bytes;
    header->device_block_bytes += site->key.flags & SITE_ON_HOST ? 0 : (uint64_t)bytes;
    if (header->device_block_bytes > header->device_block_peak_bytes) {
        header->device_block_peak_bytes = header->device_block_bytes;
        header->block_peak_ns = now;
        header->block_peak_epoch++;
    }
}

static inline void change_driver(const struct ledger_site *site, int64_t bytes, uint64_t now) {
    struct ledger_header *header = ledger;
    if (site->key.flags & SITE_POOLED_BY_DRIVER)
        header->pooled_bytes += (uint64_t)bytes;
    if (!memory_is_counted(site->key.memory))
        return;
    header->live_bytes += (uint64_t)bytes;
    if (header->live_bytes > header->peak_bytes) {
        header->peak_bytes = header->live_bytes;
        header->peak_ns = now;
        header->peak_epoch++;
        ledger_overheads(header, header->overheads_at_peak);
    }
}

static inline uint64_t change(struct ledger_site *site, int64_t bytes, int64_t count,
                              uint64_t now) {
    struct ledger_header *header = ledger;
    if (now < header->last_event_ns)
        now = header->last_event_ns;
    header->last_event_ns = now;
    header->events++;

    /* A site's first change since the peak saves what it held then. */
    uint64_t epoch = ledger_peak_epoch_of(header, site);
    if (UNLIKELY(site->peak_epoch != epoch)) {
        site->bytes_at_peak = site->live_bytes;
        site->count_at_peak = site->live_count;
        atomic_signal_fence(memory_order_release);
        site->peak_epoch = epoch;
    }
    add_event(site, bytes, count, now);
    if (UNLIKELY(peak_is_watched))
        peak_watch_change(site, bytes);
    if (LIKELY(site->total))
        change_pool(site, bytes, count, now);
    else
        change_driver(site, bytes, now);
    return now;
}

uint64_t site_gain(struct ledger_site *site, uint64_t bytes, uint64_t now) {
    if (UNLIKELY(!site->allocations || bytes < site->smallest_bytes))
        site->smallest_bytes = bytes;
    if (UNLIKELY(bytes > site->largest_bytes))
        site->largest_bytes = bytes;
    site->allocations++;
    site->allocated_bytes += bytes;
    return change(site, (int64_t)bytes, 1, now);
}

bool site_is_busy(const struct ledger_site *site) {
    return !history_lets_events_wait(site);
}

bool site_needs_the_time(const struct ledger_site *site) {
    return UNLIKELY(!site_is_busy(site) || !site->open.events || history_is_due(site));
}

void site_add_pairs(struct ledger_site *site, uint64_t count, uint64_t bytes) {
    site->allocations += count;
    site->allocated_bytes += bytes;
    if (site->open.events && site->open.events < UINT32_MAX - 2 * count)
        site->open.events += (uint32_t)(2 * count);
    ledger->events += 2 * count;
    ledger->turnovers += ledger_release_is_work(site->key.kind) ? count : 0;
}

void site_enlarge(struct ledger_site *site, uint64_t bytes, uint64_t now) {
    site->allocated_bytes += bytes;
    change(site, (int64_t)bytes, 0, now);
}

uint64_t site_lose(struct ledger_site *site, uint64_t bytes, uint64_t now) {
    return change(site, -(int64_t)bytes, -1, now);
}

COLD bool site_hand_to_driver(struct ledger_record *record, uint64_t now) {
    struct ledger_site *site = ledger_at(record->site);
    struct ledger_site_key key = site->key;
    if (key.flags & SITE_RELEASED)
        return true;
    key.flags |= SITE_RELEASED;
    ledger_ref twin = intern(LEDGER_SITE, &key, sizeof key, sizeof *site - sizeof site->entry);
    if (twin) {
        site_lose(site, record->bytes, now);
        record->site = twin;
        site_gain(ledger_at(twin), record->bytes, now);
    }
    return twin;
}
