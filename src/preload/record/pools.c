/* What is kept of a pool beyond its blocks: its total, its segments, and where its blocks lay when
 * memory ran out. */
#include "preload/record/pools.h"

#include "preload/record/handles.h"
#include "preload/record/timeline.h"
#include "preload/record/watch.h"
#include "preload/store/intern.h"

#include <string.h>

enum { MAX_WATCHED_POOLS = 16 };

static const struct pool *_Atomic watched[MAX_WATCHED_POOLS];
static _Atomic size_t watched_count;
static size_t opened_count;
static ledger_ref totals[MAX_WATCHED_POOLS]; /* of those that are opened; 0 for one without */

void record_pool_hook(struct pool *pool, bool has_taken) {
    pool->is_unhooked = !has_taken;
    for (size_t i = 0; i < MAX_WATCHED_POOLS; i++) {
        const struct pool *holder = NULL;
        if (atomic_compare_exchange_strong(&watched[i], &holder, pool))
            watched_count++;
        if (!holder || holder == pool)
            return;
    }
}

ledger_ref pool_total(ledger_ref name, enum gpu_api gpu_api, bool is_on_host) {
    struct ledger_site_key key = {.api = name,
                                  .kind = KIND_POOL_BLOCK,
                                  .memory = MEMORY_POOLED,
                                  .gpu_api = (uint8_t)gpu_api,
                                  .flags = SITE_POOL_TOTAL | (is_on_host ? SITE_ON_HOST : 0)};
    return intern(LEDGER_SITE, &key, sizeof key,
                  sizeof(struct ledger_site) - sizeof(struct ledger_entry));
}

void pools_open_totals(void) {
    for (; opened_count < watched_count; opened_count++) {
        const struct pool *pool = watched[opened_count];
        size_t size = strlen(pool->api.name);
        struct ledger_note_key remark = {.type = NOTE_NOTICE,
                                         .fault = REMARK_POOL_NOT_HOOKED,
                                         .text = intern(LEDGER_STRING, pool->api.name, size, size),
                                         .error = pool->is_on_host};
        if (pool->is_unhooked)
            note_add(&remark, 1);
        totals[opened_count] =
            pool->is_unhooked ? 0 : pool_total(remark.text, pool->api.gpu_api, pool->is_on_host);
    }
}

uint64_t pools_count_blocks(void) {
    uint64_t count = 0;
    for (size_t i = 0; i < opened_count; i++)
        count += totals[i] ? ((const struct ledger_site *)ledger_at(totals[i]))->live_count : 0;
    return count;
}

void pools_forget(void) {
    opened_count = 0;
}

static void make_segment(struct ledger_record *segment, ledger_ref total) {
    struct ledger_site *site = ledger_at(segment->site);
    if (!site->segment_of)
        peak_watch_forget(segment->bytes);
    site->segment_of = total;
    if (segment->flags & RECORD_IN_TIMELINE)
        timeline_leave_out(segment);
    use_unwatch(segment);
}

void record_pool_segment(struct call *call, const struct pool *pool, uint64_t serial) {
    if (!call->thread || !call->thread->last_memory)
        return;
    ledger_ref name = call_api(call);
    recorder_lock();
    struct ledger_record *segment = ledger_at(call->thread->last_memory);
    ledger_ref total =
        segment->serial > serial ? pool_total(name, pool->api.gpu_api, pool->is_on_host) : 0;
    if (total && ((const struct ledger_site *)ledger_at(segment->site))->total != total)
        make_segment(segment, total);
    recorder_unlock();
}

/* A pool asks the driver for a segment just before it hands out the first block of it. */
OUT_OF_LINE void pool_find_segment(struct thread_state *thread, const struct ledger_record *block) {
    struct ledger_record *segment = ledger_at(thread->last_memory);
    thread->last_memory = 0;
    struct ledger_site *site = ledger_at(segment->site);
    ledger_ref total = ((const struct ledger_site *)ledger_at(block->site))->total;
    bool holds_it = api_traits[site->key.gpu_api].has_buffer_handles
                        ? block->handle == segment->handle
                        : block->handle - segment->handle < segment->bytes;
    if (segment->serial && holds_it && site->total != total && block->scope != SCOPE_OWN_BLOCK)
        make_segment(segment, total);
    FOR_EACH_RANGE (range, &watched_blocks, block->handle, block->handle + 1)
        if (((struct ledger_record *)ledger_at(range.record))->flags & RECORD_MAPPED)
            use_forget_mapping(ledger_at(range.record));
}

uint64_t record_last_serial(void) {
    return atomic_load_explicit(&recorder.serial, memory_order_relaxed);
}

bool record_took_host_memory_since(uint64_t serial) {
    if (serial == record_last_serial() || !recorder_is_started() || inside_recorder ||
        !this_thread || this_thread->generation != recorder_generation || !this_thread->last_memory)
        return false;
    recorder_lock();
    const struct ledger_record *record = ledger_at(this_thread->last_memory);
    const struct ledger_site *site = ledger_at(record->site);
    bool took = record->serial > serial && site->key.memory == MEMORY_HOST;
    recorder_unlock();
    return took;
}

static void count_record(struct ledger_record *record, void *count) {
    *(uint64_t *)count += record->bytes > 0;
}

static void add_extent(struct ledger_record *record, void *context) {
    struct ledger_layout *layout = context;
    size_t room = (layout->entry.size - sizeof *layout) / sizeof *layout->extents;
    if (record->bytes && layout->count < room)
        layout->extents[layout->count++] =
            (struct ledger_extent){record->handle, record->bytes, record->site};
}

COLD void pools_keep_layout(void) {
    uint64_t count = 0;
    records_visit(count_record, &count);
    size_t size = sizeof(struct ledger_layout) + count * sizeof(struct ledger_extent);
    struct ledger_layout *layout = ledger_at(ledger->failure_layout);
    if (!ledger->failure_layout || layout->entry.size < size) {
        layout = ledger_reserve(LEDGER_LAYOUT, size + size / 2);
        ledger->failure_layout = layout ? ledger_publish(layout) : 0;
    }
    if (layout) {
        layout->count = 0;
        records_visit(add_extent, layout);
        ledger_overheads(ledger, layout->overhead_bytes);
    }
    timeline_note_failure();
}

/* A value has 32 bits, so a handle takes two. Objects are larger than two bytes. */
void record_object_handle(uint64_t object, uint64_t handle) {
    if (!recorder_is_started() || inside_recorder)
        return;
    recorder_lock();
    for (int half = 0; half < 2; half++) {
        uint32_t *place =
            (handle ? handles_insert : handles_find)(object + half, SCOPE_OBJECTS_HANDLE);
        if (place && handle)
            *place = (uint32_t)(handle >> 32 * half);
        else if (place)
            handles_remove(place);
    }
    recorder_unlock();
}

static uint64_t handle_of_object(uint64_t object, bool forgets) {
    uint64_t handle = 0;
    if (!recorder_is_started() || inside_recorder)
        return 0;
    recorder_lock();
    for (int half = 0; half < 2; half++) {
        uint32_t *place = handles_find(object + half, SCOPE_OBJECTS_HANDLE);
        handle |= place ? (uint64_t)*place << 32 * half : 0;
        if (place && forgets)
            handles_remove(place);
    }
    recorder_unlock();
    return handle;
}

uint64_t record_handle_of_object(uint64_t object) {
    return handle_of_object(object, false);
}

uint64_t record_take_handle_of_object(uint64_t object) {
    return handle_of_object(object, true);
}
