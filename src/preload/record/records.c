/* The life of a handle's record: made, retained, released, held by others, and ended. */
#include "preload/base/arena.h"
#include "preload/record/handles.h"
#include "preload/record/state.h"
#include "preload/record/timeline.h"

enum { RECORDS_PER_CHUNK = 256, MAX_RETAINS_PER_HANDLE = 8 };

struct chunk {
    struct ledger_records *entry;
    struct chunk *next;
};

static struct chunk *chunks, *visited_chunk;
static size_t visited_count; /* of that chunk's records */

static uint64_t serial_of(const struct ledger_record *record) {
    return atomic_load_explicit(&record->serial, memory_order_relaxed);
}

static struct ledger_record *record_at(ledger_ref ref) {
    return ref ? ledger_at(ref) : NULL;
}

static void free_record(struct ledger_record *record) {
    record->link = recorder.free_records;
    recorder.free_records = ledger_ref_of(record);
}

void record_free_spare(struct thread_state *thread) {
    if (thread->spare)
        free_record(ledger_at(thread->spare));
    thread->spare = 0;
}

COLD static bool add_chunk(void) {
    static struct chunk *spare;
    if (!spare && !(spare = arena_alloc(sizeof *spare)))
        return false;
    struct ledger_records *entry = ledger_reserve(
        LEDGER_RECORDS, sizeof *entry + RECORDS_PER_CHUNK * sizeof(struct ledger_record));
    if (!entry)
        return false;
    ledger_publish(entry);
    for (size_t i = RECORDS_PER_CHUNK; i-- > 0;)
        free_record(&entry->records[i]);
    *spare = (struct chunk){entry, chunks};
    chunks = spare;
    spare = NULL;
    return true;
}

static struct ledger_record *new_record(struct thread_state *thread) {
    ledger_ref ref = thread->spare;
    thread->spare = 0;
    if (ref)
        return ledger_at(ref);
    if (UNLIKELY(!recorder.free_records) && !add_chunk())
        return NULL;
    struct ledger_record *record = ledger_at(recorder.free_records);
    recorder.free_records = record->link;
    return record;
}

void records_visit_until(record_visitor *visit, void *context, struct deadline *deadline) {
    journals_close();
    for (struct chunk *chunk = chunks; chunk; chunk = chunk->next)
        for (size_t i = 0; i < RECORDS_PER_CHUNK; i++) {
            struct ledger_record *record = &chunk->entry->records[i];
            if (deadline && deadline_has_passed(deadline))
                return;
            if (serial_of(record) && !(record->flags & RECORD_IN_JOURNAL))
                visit(record, context);
        }
}

void records_visit(record_visitor *visit, void *context) {
    records_visit_until(visit, context, NULL);
}

void records_visit_some(record_visitor *visit, void *context) {
    enum { MOST_LIVE = 24, MOST_SLOTS = 64 };
    if (!visited_chunk || visited_count == RECORDS_PER_CHUNK) {
        visited_chunk = visited_chunk && visited_chunk->next ? visited_chunk->next : chunks;
        visited_count = 0;
    }
    size_t end = visited_count + MOST_SLOTS;
    for (size_t live = 0;
         live < MOST_LIVE && visited_count < end && visited_count < RECORDS_PER_CHUNK;) {
        struct ledger_record *record = &visited_chunk->entry->records[visited_count++];
        if (serial_of(record) && !(record->flags & RECORD_IN_JOURNAL)) {
            visit(record, context);
            live++;
        }
    }
}

void records_forget(void) {
    visited_chunk = NULL;
    labels_forget();
    journals_forget();
    chunks = NULL;
    recorder.free_records = 0;
}

static uint32_t *find(struct key key) {
    uint32_t *place = handles_find(key.handle, key.scope);
    return !place && journals_give_up(key.handle) ? handles_find(key.handle, key.scope) : place;
}

struct ledger_record *record_lookup(struct key key) {
    const uint32_t *place = key.handle ? find(key) : NULL;
    return place ? record_at(*place) : NULL;
}

OUT_OF_LINE void record_prefetch(uint64_t handle) {
    recorder_lock();
    uintptr_t record = (uintptr_t)ledger_at(handles_guess(handle));
    recorder_unlock();
    prefetch_to_write((const void *)record);
    prefetch_to_write((const void *)(record + sizeof(struct ledger_record) - 1));
}

struct ledger_record *record_lookup_anywhere(uint64_t handle) {
    /* Pools come last. A pool's first block has the address of its segment, and is the more exact
     * answer. */
    struct ledger_record *record = NULL;
    for (int scope = SCOPE_PARENT - 1; !record && scope > 0; scope--)
        record = record_lookup((struct key){handle, scope});
    return record;
}

static uint32_t scope_within(const struct ledger_record *parent) {
    return parent ? ledger_ref_of(parent) : SCOPE_PARENT;
}

/* `place` is where the table has this record, or NULL if it is not there. */
static struct ledger_record *end_one(struct ledger_record *record, uint32_t *place, uint64_t now) {
    if (UNLIKELY(place && scope_is_stacked(record->scope)) && record->link)
        *place = record->link;
    else if (LIKELY(place))
        handles_remove(place);
    atomic_store_explicit(&record->serial, 0, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
    site_lose(ledger_at(record->site), record->bytes, now);
    if (UNLIKELY(record->label))
        label_remove(record);
    if (LIKELY(record->thread))
        thread_lost_record(record->thread);
    record_free_spare(this_thread);
    this_thread->spare = ledger_ref_of(record);
    return UNLIKELY(record->parent) ? ledger_at(record->parent) : NULL;
}

static uint32_t *place_of(const struct ledger_record *record) {
    uint32_t *place = handles_find(record->handle, record->scope);
    return place && *place == ledger_ref_of(record) ? place : NULL;
}

COLD static bool outlasts_release(struct ledger_record *record, uint64_t now) {
    if (record->flags & RECORD_UNFINISHED)
        ((struct ledger_site *)ledger_at(record->site))->abandoned++;
    return record->flags & RECORD_AWAITS_DRIVER && site_hand_to_driver(record, now);
}

/* Ends a record that nothing keeps alive, and then whatever only it kept alive. */
static inline void end_if_unused(struct ledger_record *record, uint32_t *place, uint64_t now) {
    while (LIKELY(!record->references && !record->holders)) {
        lives_note_death(record);
        if (UNLIKELY(record->flags) && outlasts_release(record, now))
            return;
        record = end_one(record, place, now);
        if (!record)
            return;
        record->holders--;
        if (record->references)
            return;
        place = place_of(record);
    }
}

/* Notes the call among the handle's retains, unless it is there already. */
OUT_OF_LINE static void add_reference(struct ledger_record *record, struct ledger_trace trace,
                                      ledger_ref api) {
    record->references++;
    int count = 0;
    for (ledger_ref ref = record->retains; ref; count++) {
        const struct ledger_note *note = ledger_at(ref);
        if (note->key.trace.native == trace.native && note->key.trace.script == trace.script)
            return;
        ref = note->key.other;
    }
    if (count == MAX_RETAINS_PER_HANDLE)
        return;
    struct ledger_note_key key = {
        .type = NOTE_RETAIN, .trace = trace, .api = api, .other = record->retains};
    struct ledger_note *note = note_add(&key, 1);
    if (note)
        record->retains = ledger_ref_of(note);
}

static void fill(struct ledger_record *record, struct call *call, const struct creation *creation,
                 struct ledger_record *parent, const struct ledger_record *neighbour) {
    if (!neighbour && !creation->device)
        neighbour = parent;
    record->handle = creation->key.handle;
    record->bytes = creation->memory == MEMORY_NONE ? 0 : creation->bytes;
    record->thread = call->thread->entry;
    record->parent = parent ? ledger_ref_of(parent) : 0;
    record->references = 1;
    record->retains = record->label = record->holders = 0;
    const char *true_name = tracer_true_name(call->thread->tracer);
    if (UNLIKELY(true_name) && !creation->site)
        label_set(record, true_name);
    record->flags = creation->record_flags;
    record->address = creation->address;
    record->device = neighbour ? neighbour->device : creation->device;
    if (parent)
        parent->holders++;
    if (LIKELY(record->thread))
        ((struct ledger_thread *)ledger_at(record->thread))->records++;
}

static void publish(struct ledger_record *record, struct call *call, uint64_t now) {
    struct ledger_site *site = ledger_at(record->site);
    if (UNLIKELY(call->start_ns)) {
        site->timed_creates++;
        site->create_ns += now - call->start_ns;
    }
    record->born_ns = site_gain(site, record->bytes, now);
    uint64_t serial = atomic_load_explicit(&recorder.serial, memory_order_relaxed) + 1;
    lives_note_birth(site, record, serial);
    atomic_store_explicit(&recorder.serial, serial, memory_order_relaxed);
    atomic_store_explicit(&record->serial, serial, memory_order_release);
    if (UNLIKELY(call->thread->large_release_count) && memory_is_counted(site->key.memory))
        note_handovers(call->thread, record->site);
    if (UNLIKELY(site->total != call->thread->last_pool) && site->total &&
        call->thread->last_memory)
        pool_find_segment(call->thread, record);
    if (LIKELY(record->bytes)) {
        call->thread->last_memory = ledger_ref_of(record);
        call->thread->last_pool = site->total;
    }
}

void record_take_over(struct ledger_record *record) {
    uint64_t serial = serial_of(record);
    uint32_t *place = serial ? handles_insert(record->handle, record->scope) : NULL;
    if (!place) {
        ledger->dropped += serial != 0;
        atomic_store_explicit(&record->serial, 0, memory_order_relaxed);
        free_record(record);
        return;
    }
    *place = ledger_ref_of(record);
    ((struct ledger_thread *)ledger_at(record->thread))->records++;
    record->born_ns = site_gain(ledger_at(record->site), record->bytes, record->born_ns);
    lives_note_birth(ledger_at(record->site), record, serial);
}

/* Whether a new handle leaves alive an earlier one with the same value. A pool inside a block of
 * another pool asks from another place, and for no more than that block has. */
static bool lies_on_top(const struct ledger_record *earlier, const struct creation *creation,
                        ledger_ref site) {
    if (earlier->scope == SCOPE_OWN_BLOCK)
        return earlier->site != site && creation->bytes <= earlier->bytes;
    return scope_is_stacked(earlier->scope);
}

static bool create(struct call *call, const struct creation *creation, ledger_ref site,
                   uint64_t now) {
    journal_close(&call->thread->journal);
    journals_make_room(creation->bytes);
    if (creation->memory != MEMORY_POOLED && creation->key.scope < SCOPE_POOL_BLOCK &&
        !ended_site(creation->key.handle))
        journals_give_up(creation->key.handle);
    struct ledger_record *parent = record_lookup(creation->parent);
    const struct ledger_record *neighbour = record_lookup(creation->beside);
    uint32_t scope =
        creation->key.scope == SCOPE_PARENT ? scope_within(parent) : creation->key.scope;
    if (creation->memory != MEMORY_POOLED)
        ended_remove(creation->key.handle);
    uint32_t *place = handles_insert(creation->key.handle, scope);
    if (!place)
        return false;
    struct ledger_record *earlier = UNLIKELY(*place) ? ledger_at(*place) : NULL;
    if (UNLIKELY(earlier) && creation->is_counted) {
        const struct ledger_site_key *key = &((struct ledger_site *)ledger_at(site))->key;
        add_reference(earlier, key->trace, key->api);
        return true;
    }
    /* The address was given out again, so its last owner is gone, or is about to be. */
    for (; UNLIKELY(earlier) && !lies_on_top(earlier, creation, site);
         earlier = record_at(*place)) {
        *place = scope_is_stacked(scope) ? earlier->link : 0;
        earlier->references = 0;
        earlier->flags &= ~RECORD_AWAITS_DRIVER & ~RECORD_UNFINISHED;
        end_if_unused(earlier, NULL, now);
        parent = parent && serial_of(parent) ? parent : NULL;
    }
    struct ledger_record *record = new_record(call->thread);
    if (!record) {
        if (!*place)
            handles_remove(place);
        return false;
    }
    record->site = site;
    record->scope = scope;
    record->link = scope_is_stacked(scope) ? *place : creation->context;
    fill(record, call, creation, parent, neighbour);
    *place = ledger_ref_of(record);
    publish(record, call, now);
    if (record->bytes >= TIMELINE_LEAST_BYTES)
        timeline_note_birth(record);
    journal_note_creation(call->thread, creation, ledger_ref_of(record));
    return true;
}

/* Another core may have these. Asked for together, they take the time of one. */
static void prefetch_shared(void) {
    prefetch_to_write(&recorder);
    prefetch_to_write(&ledger->live_bytes);
}

static uint64_t time_of_block(struct call *call, ledger_ref site) {
    return site_needs_the_time(ledger_at(site)) ? call_time(call) : clock_coarse();
}

FLAT void record_create(struct call *call, const struct creation *creation) {
    if (!call->thread || !creation->key.handle)
        return;
    if (call->start_ns)
        call_time(call);
    bool is_block = creation->memory == MEMORY_POOLED;
    if (is_block)
        handles_prefetch(creation->key.handle, creation->key.scope);
    ledger_ref site = creation->site ? creation->site : site_of(call, creation);
    if (journal_create(call, creation, site))
        return;
    prefetch_shared();
    uint64_t now = is_block ? 0 : call_time(call);
    recorder_lock();
    bool recorded =
        site && create(call, creation, site, is_block ? time_of_block(call, site) : now);
    audit_if_due();
    recorder_unlock();
    if (UNLIKELY(!recorded))
        count_dropped();
    if (UNLIKELY(call->thread->walk_count))
        holders_announce(call->thread, false);
    if (creation->bytes >= TIMELINE_LEAST_BYTES)
        timeline_search_if_due();
}

void record_retain(struct call *call, struct key key) {
    if (!call->thread)
        return;
    struct ledger_trace trace = call_trace(call);
    ledger_ref api = call_api(call);
    recorder_lock();
    struct ledger_record *record = record_lookup(key);
    if (record)
        add_reference(record, trace, api);
    ended_remove(key.handle);
    recorder_unlock();
}

/* What a release did, for the work that is left until the lock is dropped. */
struct released {
    bool was_known;
    ledger_ref site;
    uint64_t counted_bytes;
};

static inline struct released release(struct call *call, uint32_t *place, uint64_t now) {
    struct ledger_record *record = place ? record_at(*place) : NULL;
    if (!record || !record->references)
        return (struct released){0};
    if (UNLIKELY(serial_of(record) > call->serial) && !scope_is_stacked(record->scope))
        return (struct released){.was_known = true};
    struct ledger_site *site = ledger_at(record->site);
    struct released released = {.was_known = true, .site = record->site};
    if (UNLIKELY(call->start_ns)) {
        site->timed_releases++;
        site->release_ns += now - call->start_ns;
    }
    if (--record->references)
        return released;
    /* A mapping shares its address with the block, and a pool's block with its segment, which live
     * on. */
    if (UNLIKELY(!site->total) && !scope_is_stacked(record->scope) &&
        !scope_has(record->scope, SHARES_ITS_ADDRESS))
        ended_add(record->handle, record->site);
    if (!record->holders && memory_is_counted(site->key.memory))
        released.counted_bytes = record->bytes;
    end_if_unused(record, place, now);
    return released;
}

FLAT bool record_release(struct call *call, struct key key) {
    if (!call->thread)
        return false;
    if (journal_release(call, key))
        return true;
    prefetch_shared();
    uint64_t now = call_time(call);
    recorder_lock();
    journal_close(&call->thread->journal);
    uint32_t *place = find(key);
    ledger_ref record = place ? *place : 0;
    struct released released = release(call, place, now);
    journal_note_release(call->thread, record);
    audit_if_due();
    recorder_unlock();
    if (UNLIKELY(released.counted_bytes >= LEDGER_LARGE_BYTES))
        note_large_release(call, released.site, released.counted_bytes);
    return released.was_known;
}

/* A release that falls within a bucket takes the time of the last event. */
FLAT void record_release_block(struct call *call, struct key key) {
    if (!call->thread)
        return;
    recorder_lock();
    journal_close(&call->thread->journal);
    uint32_t *place = handles_find(key.handle, key.scope);
    if (LIKELY(place)) {
        const struct ledger_site *site =
            ledger_at(((struct ledger_record *)ledger_at(*place))->site);
        site_prefetch_accounts(site);
        release(call, place, site_needs_the_time(site) ? call_time(call) : 0);
    }
    journal_note_release(call->thread, 0);
    audit_if_due();
    recorder_unlock();
}

void record_release_within(struct call *call, struct key parent, uint64_t handle) {
    if (!call->thread)
        return;
    uint64_t now = call_time(call);
    recorder_lock();
    release(call, handles_find(handle, scope_within(record_lookup(parent))), now);
    recorder_unlock();
}

struct range_end {
    struct call *call;
    struct key start;
    uint64_t bytes;
};

static void release_if_inside(struct ledger_record *record, void *context) {
    const struct range_end *end = context;
    if (record->scope == end->start.scope && record->handle - end->start.handle < end->bytes)
        release(end->call, place_of(record), call_time(end->call));
}

void record_release_range(struct call *call, struct key start, uint64_t bytes) {
    if (!call->thread)
        return;
    recorder_lock();
    records_visit(release_if_inside, &(struct range_end){call, start, bytes});
    recorder_unlock();
}

void record_clear_flags(struct call *call, struct key key, uint64_t serial, uint16_t flags) {
    if (!call->thread)
        return;
    recorder_lock();
    struct ledger_record *record = record_lookup(key);
    if (record && (!serial || serial_of(record) == serial)) {
        record->flags &= ~flags;
        if (!record->references)
            end_if_unused(record, place_of(record), call_time(call));
    }
    recorder_unlock();
}

struct context_end {
    uint32_t context;
    uint64_t serial, now;
};

static void end_if_owned(struct ledger_record *record, void *context) {
    const struct context_end *end = context;
    if (scope_is_stacked(record->scope) || record->link != end->context ||
        serial_of(record) > end->serial || !record->references)
        return;
    struct ledger_site *site = ledger_at(record->site);
    site->reclaimed_count++;
    site->reclaimed_bytes += record->bytes;
    record->references = 0;
    ended_add(record->handle, record->site);
    end_if_unused(record, place_of(record), end->now);
}

void record_end_context(struct call *call, uint32_t context) {
    if (!call->thread || !context)
        return;
    struct context_end end = {context, call->serial, call_time(call)};
    recorder_lock();
    records_visit(end_if_owned, &end);
    recorder_unlock();
}

void record_driver_bytes(struct call *call, struct key key, int64_t bytes,
                         uint64_t captured_bytes) {
    if (!call->thread || (!bytes && !captured_bytes))
        return;
    recorder_lock();
    const struct ledger_record *record = record_lookup(key);
    if (record) {
        struct ledger_site *site = ledger_at(record->site);
        site->driver_bytes += bytes;
        site->captured_bytes += captured_bytes;
    }
    recorder_unlock();
}

void record_imported_size(struct call *call, struct key key, uint64_t bytes) {
    if (!call->thread)
        return;
    recorder_lock();
    struct ledger_record *record = record_lookup(key);
    struct ledger_site *site = record ? ledger_at(record->site) : NULL;
    if (site && site->key.memory == MEMORY_IMPORTED && bytes > record->bytes) {
        site_enlarge(site, bytes - record->bytes, call_time(call));
        record->bytes = bytes;
    }
    recorder_unlock();
}
