/* Keeps a site's history in the ledger's buckets. Pure functions: the caller finds the memory.
 *
 * For each event:
 *
 *     if (history_is_due(site)) {
 *         size_t size = history_size_needed(history);   // history may be NULL
 *         if (size) { larger = zeroed entry of that size; history_move(larger, history); ... }
 *         history_close_bucket(site, history);
 *     }
 *     history_note(site, now);   // after the site's live_ fields have changed
 */
#pragma once

#include "ledger/layout.h"

#include <stdbool.h>
#include <stddef.h>

/* Whether the open bucket is full. It is closed only when the next event comes, so a site with one
 * event needs no history at all. */
static inline bool history_is_due(const struct ledger_site *site) {
    return site->open.events && site->open.events >= site->open_span;
}

/* The size of the entry that must replace `history` before a bucket is closed; 0 if it will do. */
size_t history_size_needed(const struct ledger_history *history);

/* `to` is zeroed but for its head. `from` may be NULL. */
void history_move(struct ledger_history *to, const struct ledger_history *from);

void history_close_bucket(struct ledger_site *site, struct ledger_history *history);

static inline void history_note(struct ledger_site *site, uint64_t now) {
    struct ledger_bucket *open = &site->open;
    uint64_t bytes = site->live_bytes;
    uint32_t count = (uint32_t)site->live_count;
    if (!open->events) {
        open->first_ns = now;
        open->min_bytes = open->max_bytes = bytes;
        open->min_count = open->max_count = count;
    }
    open->min_bytes = bytes < open->min_bytes ? bytes : open->min_bytes;
    open->max_bytes = bytes > open->max_bytes ? bytes : open->max_bytes;
    open->min_count = count < open->min_count ? count : open->min_count;
    open->max_count = count > open->max_count ? count : open->max_count;
    open->last_ns = now;
    open->last_bytes = bytes;
    open->last_count = count;
    atomic_signal_fence(memory_order_release);
    open->events += open->events != UINT32_MAX;
}
