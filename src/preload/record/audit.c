/* In a build without optimisation, checks the recorder's accounts against its live records, and
 * aborts where they differ. Other builds have none of this.
 *
 * It allocates nothing. Each account is summed twice, from the records and from its own figures,
 * with a weight for each entry, so that errors at two entries do not cancel. */
#include "preload/record/handles.h"
#include "preload/record/page_filter.h"
#include "preload/record/watch.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef __OPTIMIZE__
enum { IS_AUDITED = false };
#else
enum { IS_AUDITED = true };
#endif

/* A difference lasts, so a long run need not be checked after each event. */
enum { EVENTS_BEFORE_GAPS = 256, GAP_DIVISOR = 8 };

/* What the entries say, less what they are made of: all 0. */
struct balance {
    uint64_t site_counts, site_bytes, pool_counts, pool_bytes, thread_records, holders, spans;
    uint64_t live_bytes, pooled_bytes, block_bytes;
};

static void require(bool holds, const char *what) {
    if (holds)
        return;
    dprintf(STDERR_FILENO, "gpuleak: a bug of ours: the accounts are wrong in %s.\n", what);
    abort();
}

static uint64_t weight(ledger_ref ref) {
    uint64_t mixed = ref * UINT64_C(0x9e3779b97f4a7c15);
    return ref ? (mixed ^ mixed >> 32) | 1 : 0;
}

static bool is_in_table(const struct ledger_record *record) {
    const uint32_t *place = handles_find(record->handle, record->scope);
    ledger_ref ref = place ? *place : 0;
    while (ref && ref != ledger_ref_of(record) && scope_is_stacked(record->scope))
        ref = ((const struct ledger_record *)ledger_at(ref))->link;
    return ref == ledger_ref_of(record);
}

static bool is_found_by_commands(const struct ledger_record *record) {
    if (record->flags & RECORD_FOLLOWED)
        return use_may_follow(record->handle);
    if (scope_has(record->scope, IS_FOUND_BY_HANDLE))
        return true;
    struct range own = range_of(record);
    FOR_EACH_RANGE (range, &watched_blocks, own.end - 1, own.end)
        if (range.record == own.record)
            return page_filter_may_hold(own.start) && page_filter_may_hold(own.end - 1);
    return false;
}

static void add_record(struct balance *balance, const struct ledger_record *record) {
    if (record->flags & RECORD_IN_JOURNAL || !record->serial)
        return;
    require(!record->references || is_in_table(record), "the table of handles");
    require(!(record->flags & RECORD_WATCHED) || is_found_by_commands(record), "what is watched");
    balance->site_counts -= weight(record->site);
    balance->site_bytes -= weight(record->site) * record->bytes;
    balance->thread_records -= weight(record->thread);
    balance->spans -= record->flags & RECORD_IN_TIMELINE ? weight(ledger_ref_of(record)) : 0;
    balance->holders += weight(ledger_ref_of(record)) * record->holders - weight(record->parent);
}

static void add_site(struct balance *balance, const struct ledger_site *site) {
    uint64_t own = weight(ledger_ref_of(site));
    if (site->key.flags & SITE_POOL_TOTAL) {
        balance->pool_counts += own * site->live_count;
        balance->pool_bytes += own * site->live_bytes;
        return;
    }
    balance->site_counts += own * site->live_count;
    balance->site_bytes += own * site->live_bytes;
    balance->pool_counts -= weight(site->total) * site->live_count;
    balance->pool_bytes -= weight(site->total) * site->live_bytes;
    balance->block_bytes -= site->total ? site->live_bytes : 0;
    balance->pooled_bytes -= site->key.flags & SITE_POOLED_BY_DRIVER ? site->live_bytes : 0;
    balance->live_bytes -= memory_is_counted(site->key.memory) ? site->live_bytes : 0;
}

static void add_timeline(struct balance *balance, const struct ledger_timeline *timeline) {
    for (const struct ledger_span *span = timeline->spans; span < timeline->spans + timeline->count;
         span++)
        balance->spans += span->bytes && span->died == SPAN_IS_LIVE ? weight(span->record) : 0;
}

static void add_entry(struct balance *balance, const struct ledger_entry *entry) {
    const struct ledger_records *chunk = (const void *)entry;
    const struct ledger_thread *thread = (const void *)entry;
    if (entry->type == LEDGER_SITE)
        add_site(balance, (const void *)entry);
    else if (entry->type == LEDGER_TIMELINE)
        add_timeline(balance, (const void *)entry);
    else if (entry->type == LEDGER_THREAD)
        balance->thread_records += weight(ledger_ref_of(thread)) * thread->records;
    else if (entry->type == LEDGER_RECORDS)
        for (size_t i = 0; i < (entry->size - sizeof *chunk) / sizeof *chunk->records; i++)
            add_record(balance, &chunk->records[i]);
}

static void check_handle(uint64_t handle, uint32_t scope, uint32_t value) {
    if (scope > SCOPE_PARENT && !scope_is_stacked(scope))
        return;
    const struct ledger_record *record = ledger_at(value);
    require(record->serial && record->handle == handle && record->scope == scope,
            "the table of handles");
}

static void audit(void) {
    struct balance balance = {.live_bytes = ledger->live_bytes,
                              .pooled_bytes = ledger->pooled_bytes,
                              .block_bytes = ledger->block_bytes};
    for (ledger_ref ref = sizeof *ledger; ref < ledger->used;) {
        const struct ledger_entry *entry = ledger_at(ref);
        require(entry->size >= sizeof *entry, "the size of an entry");
        add_entry(&balance, entry);
        ref += (entry->size + 7) & ~7U;
    }
    handles_visit(check_handle);
    require(!balance.site_counts && !balance.site_bytes, "what is live at a site");
    require(!balance.pool_counts && !balance.pool_bytes, "a pool's total");
    require(!balance.live_bytes && !balance.pooled_bytes && !balance.block_bytes, "the totals");
    require(!balance.thread_records, "a thread's records");
    require(!balance.spans, "the timeline");
    require(!balance.holders, "what keeps a handle alive");
    require(ledger->live_bytes + journals_room() <= ledger->peak_bytes &&
                ledger->block_bytes <= ledger->block_peak_bytes,
            "the peak");
}

void audit_if_due(void) {
    static uint64_t audited_events; /* a forked child's count starts again */
    if (!IS_AUDITED)
        return;
    uint64_t events = ledger->events;
    if (events > EVENTS_BEFORE_GAPS && events - audited_events < events / GAP_DIVISOR)
        return;
    audited_events = events;
    audit();
}

#ifndef __OPTIMIZE__
__attribute__((destructor)) static void audit_at_exit(void) {
    if (!may_record() || store_owner() != getpid())
        return;
    recorder_lock();
    audit();
    recorder_unlock();
}
#endif
