#include "preload/record/shares.h"

#include "preload/base/clock.h"
#include "preload/record/handles.h"
#include "preload/record/share_table.h"
#include "preload/record/watch.h"

/* Each export or import looks again at this many earlier ones. While they pile up, that keeps the
 * older half up to date in the ledger, which is all that a report after a kill has. */
enum { REVISITS = 4 };

static struct range_tree shared; /* each tag is the id of an entry in the table, or 0 */
static struct range last_visited;

static uint32_t id_of(const unsigned char *name, size_t size) {
    uint64_t hash = 0;
    for (size_t i = 0; name && i < size; i++)
        hash = (hash ^ hash >> 29 ^ name[i]) * 0x9e3779b97f4a7c15;
    return name ? (uint32_t)(hash >> 32) | 1U << 31 : 0;
}

static bool is_import(const struct ledger_record *record) {
    return site_of_record(record)->key.kind == KIND_IPC_MEMORY;
}

static void count_as_shared(struct ledger_record *record) {
    site_of_record(record)->lives.shared_count += !(record->flags & RECORD_COUNTED_AS_SHARED);
    record->flags |= RECORD_COUNTED_AS_SHARED;
}

/* As with any use, a mapping counts if it lasted for half of the rise since the block's birth. */
static void update_exported(struct ledger_record *block, const struct share *share) {
    struct ledger_lives *lives = &site_of_record(block)->lives;
    uint64_t midlife = ledger->origin_ns + (block->born_ns + lives->last_ns) / 2;
    bool is_given_up =
        share && share->importer && share->mappings <= 0 && share->changed_ns < midlife;
    block->flags = is_given_up ? block->flags & ~RECORD_ESCAPED : block->flags | RECORD_ESCAPED;
    lives->unseen_reason = UNSEEN_EXPORTED;
    lives->peer = share && share->importer ? share->importer : lives->peer;
    count_as_shared(block);
}

static void update(struct range range) {
    struct ledger_record *record = ledger_at(range.record);
    const struct share *share = share_find(range.tag);
    if (!is_import(record)) {
        FOR_EACH_RANGE (block, &watched_blocks, range.start, range.end)
            update_exported(ledger_at(block.record), share);
    } else if (share) {
        site_of_record(record)->lives.peer = share->exporter;
        if (share->is_freed)
            count_as_shared(record);
    }
}

static struct range own_range(const struct ledger_record *record) {
    FOR_EACH_RANGE (range, &shared, record->handle, record->handle + 1)
        if (range.record == ledger_ref_of(record))
            return range;
    return NO_RANGE;
}

static void add(struct ledger_record *record, uint64_t bytes, uint32_t id) {
    struct range range = {record->handle, record->handle + bytes, ledger_ref_of(record), id};
    range_tree_remove(&shared, range.start, range.record);
    if (!bytes || !range_tree_add(&shared, range)) {
        use_escapes_up_to(recorder.serial, UNSEEN_EXPORTED);
        return;
    }
    record->flags |= RECORD_SHARED;
    update(range);
    for (int i = 0; i < REVISITS; i++)
        if ((last_visited = range_tree_next(&shared, last_visited, 0, UINT64_MAX)).record)
            update(last_visited);
}

void record_export(struct call *call, struct key key, uint64_t bytes, const void *name,
                   size_t name_size) {
    if (!call->thread)
        return;
    recorder_lock();
    struct ledger_record *record = record_lookup(key);
    if (record && !is_import(record) && (name || !(record->flags & RECORD_SHARED))) {
        share_add(id_of(name, name_size));
        add(record, bytes, id_of(name, name_size));
    }
    recorder_unlock();
}

struct mappings {
    ledger_ref physical;
    enum scope size_scope;
};

static void export_if_mapping(struct ledger_record *record, void *context) {
    const struct mappings *mappings = context;
    if (record->parent != mappings->physical)
        return;
    const uint32_t *pages = handles_find(record->handle, mappings->size_scope);
    add(record, pages ? (uint64_t)*pages * MAPPING_PAGE : 0, 0);
}

void record_export_mappings(struct call *call, struct key physical, enum scope size_scope) {
    if (!call->thread)
        return;
    recorder_lock();
    struct ledger_record *record = record_lookup(physical);
    if (record)
        use_forget_mapping(record);
    if (record && record->holders)
        records_visit(export_if_mapping, &(struct mappings){ledger_ref_of(record), size_scope});
    recorder_unlock();
}

static void count_mapping(struct share *share, int change) {
    if (!share)
        return;
    share->importer = ledger->pid;
    share->mappings += change;
    share->changed_ns = clock_read_ns(CLOCK_MONOTONIC);
}

void record_import(struct call *call, struct key key, const void *name, size_t name_size) {
    if (!call->thread)
        return;
    recorder_lock();
    struct ledger_record *record = record_lookup(key);
    if (record && record->bytes && !(record->flags & RECORD_SHARED)) {
        count_mapping(share_find(id_of(name, name_size)), 1);
        add(record, record->bytes, id_of(name, name_size));
    }
    recorder_unlock();
}

void shares_note_watch(struct ledger_record *record) {
    uint64_t start = range_of(record).start;
    FOR_EACH_RANGE (range, &shared, start, start + 1)
        if (!is_import(ledger_at(range.record)))
            update_exported(record, share_find(range.tag));
}

void shares_note_death(struct ledger_record *record) {
    if (record->flags & RECORD_WATCHED)
        shares_note_watch(record);
    struct range range = own_range(record);
    if (!range.record)
        return;
    update(range);
    struct share *share = share_find(range.tag);
    if (is_import(record))
        count_mapping(share, -1);
    else if (share)
        share->is_freed = true;
    record->flags &= ~RECORD_SHARED;
    range_tree_remove(&shared, range.start, range.record);
}

void shares_finish(void) {
    if (!may_record())
        return;
    recorder_lock();
    FOR_EACH_RANGE (range, &shared, 0, UINT64_MAX)
        update(range);
    share_table_leave();
    recorder_unlock();
}

void shares_forget(void) {
    shared = (struct range_tree){0};
    last_visited = NO_RANGE;
    share_table_forget();
}
