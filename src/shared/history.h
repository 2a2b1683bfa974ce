/* Keeps a site's history in the ledger's buckets. Pure functions: the caller finds the memory.
 *
 * For each event:
 *
 *     if (history_is_due(site))
 *         history_catch_up(site, history);   // a zeroed entry, the first time
 *     history_note(site, now);               // after the site's live_ fields have changed
 */
#pragma once

#include "shared/ledger.h"

#include <stdbool.h>
#include <stddef.h>

static inline bool history_lets_events_wait(const struct ledger_site *site) {
    return __builtin_expect(site->open_span < LEDGER_WAITING_EVENTS, 0);
}

/* Whether the site has no room for another event. */
static inline bool history_is_due(const struct ledger_site *site) {
    return history_lets_events_wait(site) ? site->waiting_count == LEDGER_WAITING_EVENTS
                                          : site->open.events >= site->open_span;
}

/* Makes that room. Where there is no memory for a history, pass NULL: the open bucket gets wider.
 */
void history_catch_up(struct ledger_site *site, struct ledger_history *history);

/* Puts an event into the buckets at once. It must be newer than all that are there. */
void history_add(struct ledger_site *site, struct ledger_history *history,
                 struct ledger_event event);

static inline void history_widen(struct ledger_bucket *open, struct ledger_event event) {
    if (__builtin_expect(!open->events, 0)) {
        open->first_ns = event.ns;
        open->min_bytes = open->max_bytes = event.bytes;
        open->min_count = open->max_count = event.count;
    }
    open->min_bytes = event.bytes < open->min_bytes ? event.bytes : open->min_bytes;
    open->max_bytes = event.bytes > open->max_bytes ? event.bytes : open->max_bytes;
    open->min_count = event.count < open->min_count ? event.count : open->min_count;
    open->max_count = event.count > open->max_count ? event.count : open->max_count;
    open->last_ns = event.ns;
    open->last_bytes = event.bytes;
    open->last_count = event.count;
    atomic_signal_fence(memory_order_release);
    open->events += open->events != UINT32_MAX;
}

static inline void history_note(struct ledger_site *site, uint64_t now) {
    struct ledger_event event = {now, site->live_bytes, (uint32_t)site->live_count};
    if (!history_lets_events_wait(site)) {
        history_widen(&site->open, event);
        return;
    }
    /* The program may have written over the count. */
    uint32_t count = site->waiting_count % LEDGER_WAITING_EVENTS;
    site->waiting[count] = event;
    atomic_signal_fence(memory_order_release);
    site->waiting_count = count + 1;
}
