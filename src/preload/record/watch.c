/* Decides which handles are watched for use, and keeps their last use. */
#include "preload/record/watch.h"

#include "preload/record/handles.h"
#include "preload/record/page_filter.h"
#include "preload/record/reading.h"
#include "preload/record/timeline.h"

enum {
    /* A short program has all its blocks watched. */
    FIRST_BLOCKS_WATCHED = 1 << 14,
    BIRTHS_PER_SWEEP = 16,
    BIRTHS_AFTER_A_TOP = 32,
    /* In these units, the start of a reserved range fits in a value of the table of handles. */
    RANGE_UNIT = 1 << 16,
};

/* Work goes to these. Unlike events, they are few, and can all be watched from their birth. */
static const uint64_t working_kinds = KIND_BIT(STREAM) | KIND_BIT(QUEUE) | KIND_BIT(CONTEXT) |
                                      KIND_BIT(PROGRAM) | KIND_BIT(KERNEL) | KIND_BIT(MODULE) |
                                      KIND_BIT(LIBRARY) | KIND_BIT(GRAPH) | KIND_BIT(GRAPH_EXEC);

struct range_tree watched_blocks;
bool is_in_replay;

struct range range_of(const struct ledger_record *record) {
    bool is_handle = api_traits[site_of_record(record)->key.gpu_api].has_buffer_handles &&
                     !scope_has(record->scope, IS_ADDRESS) && record->scope != SCOPE_OWN_BLOCK;
    uint64_t start = record->handle;
    if (record->flags & RECORD_MAPPED)
        start = (uint64_t)*handles_find(ledger_ref_of(record), SCOPE_MAPPED_AT) * RANGE_UNIT;
    return (struct range){.start = start,
                          .end = start + (is_handle ? 1 : record->bytes),
                          .record = ledger_ref_of(record)};
}

static bool add_range(const struct ledger_record *record) {
    struct range range = range_of(record);
    if (range.end <= range.start || !range_tree_add(&watched_blocks, range))
        return false;
    page_filter_count(range.start, range.end, 1);
    return true;
}

static bool is_named_by_commands(const struct ledger_record *record) {
    const struct ledger_site_key *key = &site_of_record(record)->key;
    if (key->memory == MEMORY_POOLED || key->kind == KIND_IPC_MEMORY ||
        record->flags & RECORD_MAPPED)
        return true;
    return memory_is_counted(key->memory) &&
           (scope_has(record->scope, IS_ADDRESS) || api_traits[key->gpu_api].has_buffer_handles);
}

OUT_OF_LINE static void watch(struct ledger_record *record, uint64_t serial) {
    struct ledger_site *site = site_of_record(record);
    if (site->segment_of || site->key.flags & (SITE_RELEASED | SITE_RUNTIME))
        return;
    if ((working_kinds | KIND_BIT(EVENT)) >> site->key.kind & 1) {
        record->flags |= RECORD_WATCHED | RECORD_FOLLOWED;
        record->used_work = 0;
        followed_add(record);
    } else if (!is_named_by_commands(record)) {
        site->lives.unseen_reason = UNSEEN_KIND;
    } else if (scope_has(record->scope, IS_FOUND_BY_HANDLE) || add_range(record)) {
        record->flags |= RECORD_WATCHED;
        record->used_work = 0;
        reading_add(record, serial);
        shares_note_watch(record);
    }
}

bool use_watch(struct ledger_record *record) {
    if (!(record->flags & (RECORD_WATCHED | RECORD_SETTLED | RECORD_ESCAPED)) &&
        is_named_by_commands(record))
        watch(record, record->serial);
    return record->flags & RECORD_WATCHED;
}

/* One long life at a site would keep all its later blocks young, so age also goes by the site's. */
static void look_at_age(struct ledger_record *record, void *context) {
    struct ledger_site *site = site_of_record(record);
    uint64_t now = *(uint64_t *)context;
    uint64_t age = now - record->born_work;
    if (record->flags & RECORD_OLD)
        return;
    bool is_old = age > 2 * site->lives.longest_life;
    if ((age > site->lives.longest_life || age > (now - site->lives.first_work) / PILE_LEAST) &&
        !(record->flags & (RECORD_WATCHED | RECORD_SETTLED | RECORD_ESCAPED)))
        watch(record, record->serial);
    record->flags |= is_old ? RECORD_OLD : 0;
    if (is_old)
        holders_note_old_block(this_thread, site);
}

/* Watching costs too much for every temporary. A block that takes its site to a new top is watched
 * at once, and so are the next few, since the one that stays may come after a temporary. Any other
 * is found by a sweep, when it has outlived the rest of its site's. Virtual memory has no address
 * yet. */
void use_note_birth(struct ledger_record *record, uint64_t serial, bool is_top) {
    struct ledger_site *site = site_of_record(record);
    if (UNLIKELY(is_top) && site->live_count >= PILE_LEAST)
        site->watched_until = site->allocations + BIRTHS_AFTER_A_TOP;
    if (UNLIKELY(is_top || site->allocations < site->watched_until ||
                 serial <= FIRST_BLOCKS_WATCHED || working_kinds >> site->key.kind & 1) &&
        site->key.kind != KIND_VIRTUAL)
        watch(record, serial);
    if (UNLIKELY(site->key.memory == MEMORY_HOST || site->key.memory == MEMORY_MANAGED) &&
        !api_traits[site->key.gpu_api].has_buffer_handles && is_named_by_commands(record))
        tables_add(record);
    if (UNLIKELY(site->live_count >= PILE_LEAST && !is_top &&
                 site->allocations % BIRTHS_PER_SWEEP == 0))
        records_visit_some(look_at_age, &(uint64_t){record->born_work});
}

OUT_OF_LINE void use_unwatch(struct ledger_record *record) {
    if (!(record->flags & RECORD_WATCHED))
        return;
    record->flags &= ~RECORD_WATCHED;
    if (record->flags & RECORD_FOLLOWED) {
        followed_remove(record);
        return;
    }
    reading_remove(record);
    if (scope_has(record->scope, IS_FOUND_BY_HANDLE))
        return;
    struct range range = range_of(record);
    range_tree_remove(&watched_blocks, range.start, range.record);
    page_filter_count(range.start, range.end, -1);
}

void use_forget_mapping(struct ledger_record *record) {
    use_unwatch(record);
    record->flags = (record->flags & ~RECORD_MAPPED) | RECORD_ESCAPED;
    site_of_record(record)->lives.unseen_reason = UNSEEN_KIND;
}

void use_note_mapping(struct key physical, struct key range, uint64_t bytes) {
    if (!may_record())
        return;
    recorder_lock();
    struct ledger_record *record = record_lookup(physical);
    bool is_plain = record && !(record->flags & (RECORD_MAPPED | RECORD_ESCAPED)) &&
                    memory_is_counted(site_of_record(record)->key.memory) &&
                    record->bytes == bytes && record_lookup(range) &&
                    range.handle == (uint64_t)(uint32_t)(range.handle / RANGE_UNIT) * RANGE_UNIT;
    /* The entry stays for the next record in this slot. */
    uint32_t *place = is_plain ? handles_insert(ledger_ref_of(record), SCOPE_MAPPED_AT) : NULL;
    if (place) {
        *place = (uint32_t)(range.handle / RANGE_UNIT);
        record->flags |= RECORD_MAPPED;
        watch(record, record->serial);
    } else if (record) {
        use_forget_mapping(record);
    }
    recorder_unlock();
}

OUT_OF_LINE struct ledger_lifetime use_note_death(struct ledger_record *record) {
    if (record->flags & (RECORD_SHARED | RECORD_COUNTED_AS_SHARED))
        shares_note_death(record);
    if (record->flags & RECORD_IN_TIMELINE)
        timeline_note_death(record);
    if (record->flags & RECORD_FOUND)
        holders_note_death(record);
    struct ledger_lifetime life = lifetime_of(ledger, record, work_clock(ledger));
    use_unwatch(record);
    if (record->flags & RECORD_HOST_WRITES)
        tables_remove(record);
    return life;
}

void note_use_of(struct ledger_record *record) {
    struct ledger_lives *lives = &site_of_record(record)->lives;
    uint64_t work = work_clock(ledger);
    if (lives->last_work >= lives->reuse_work) {
        lives->earlier_reuse = lives->longest_reuse;
        lives->woken_count = 0;
    }
    uint64_t used = record->used_work > record->born_work ? record->used_work : record->born_work;
    if (work > lives->last_work && 4 * used < 3 * record->born_work + lives->last_work) {
        lives->woken_count++;
        lives->woken_work = work;
    }
    if (work > record->born_work + lives->longest_reuse)
        lives->longest_reuse = work - record->born_work;
    lives->reuse_work = record->used_work = work;
    bool settles = work > settling_work(record->born_work);
    if (record->flags & RECORD_IN_TIMELINE)
        timeline_note_use(record, settles || is_in_replay);
    if (settles) {
        record->flags |= RECORD_SETTLED;
        use_unwatch(record);
    }
}

void use_forget(void) {
    watched_blocks = (struct range_tree){0};
    page_filter_forget();
    reading_forget();
    tables_forget();
    followed_forget();
    shares_forget();
    replays_forget();
    timeline_forget();
}
