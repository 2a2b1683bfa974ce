#include "preload/record/timeline.h"

#include "preload/record/handles.h"
#include "preload/record/reading.h"
#include "preload/record/watch.h"

#include <sys/param.h>

enum {
    OPEN_COMMANDS = 1 << 15, /* several steps of most training jobs */
    HIGHER_SHARE = 16,       /* a peak is much higher by this part */
    LARGE_SHARE = 2048,      /* a block is large from this part of the peak on */
    /* While so much has never been used, commands are read for as long as it takes. */
    MUCH_UNUSED_BYTES = 256 << 20,
    LEAST_SEARCHED_BYTES = 16 << 20,
};

READ_MOSTLY _Atomic uint64_t timeline_open_until;
THREAD_LOCAL bool timeline_doubts_use;

static struct {
    uint64_t live_mark, block_mark; /* the last peaks that were much higher */
    uint64_t live_top, block_top;   /* the highest before the present birth */
    uint64_t top_serial;
    uint64_t end_command, search_work;
    uint64_t unused_bytes, waited_until;
    bool is_waiting;
} state;

static _Atomic unsigned language_to_search; /* 1 + it, or 0 */
static _Atomic uint64_t bytes_to_search;

static struct ledger_timeline *timeline(void) {
    return ledger_at(ledger->timeline);
}

static uint32_t *place_of(const struct ledger_record *record) {
    return handles_find(ledger_ref_of(record), SCOPE_TIMELINE);
}

static struct ledger_span *span_of(const struct ledger_record *record) {
    return &timeline()->spans[*place_of(record) - 1];
}

/* A pool's reserve rises without a new peak, so the driver's blocks count only where they are most.
 */
static bool is_led_by_pools(void) {
    return ledger->device_block_peak_bytes >= ledger->live_bytes / 4;
}

static uint64_t mark(void) {
    return is_led_by_pools() ? state.block_mark : state.live_mark;
}

static bool belongs(const struct ledger_record *record) {
    const struct ledger_site *site = site_of_record(record);
    return record->bytes >= MAX(TIMELINE_LEAST_BYTES, mark() / LARGE_SHARE) && !site->segment_of &&
           (site->key.memory == MEMORY_DEVICE || site->key.memory == MEMORY_POOLED) &&
           !(site->key.flags & (SITE_ON_HOST | SITE_RUNTIME | SITE_RELEASED | SITE_OWN_POOL));
}

/* The blocks that are live as it closes, or as the wait for a first use ends, get a while to end.
 */
static void keep_reading(void) {
    bool must_wait = state.unused_bytes >= MAX(MUCH_UNUSED_BYTES, mark() / 4);
    if (state.is_waiting)
        state.waited_until = ledger->commands;
    state.is_waiting = must_wait;
    reading_go_on_until(must_wait ? UINT64_MAX
                                  : MAX(state.end_command, state.waited_until) + OPEN_COMMANDS / 2);
}

static void stop_waiting_for(const struct ledger_span *span) {
    if (span->flags & (SPAN_USED | SPAN_UNSEEN))
        return;
    state.unused_bytes -= span->bytes;
    keep_reading();
}

static bool has_room(void) {
    return ledger->timeline && timeline()->count < LEDGER_SPANS;
}

static bool check_if_open(void) {
    bool is_open = has_room() && ledger->commands < state.end_command;
    uint64_t until = is_open ? state.end_command : 0;
    if (until != atomic_load_explicit(&timeline_open_until, memory_order_relaxed))
        timeline_open_until = until;
    return is_open;
}

static void read_levels(void) {
    struct ledger_span *tick = &timeline()->spans[timeline()->count - 1];
    tick->live_bytes = MAX(tick->live_bytes, ledger->live_bytes);
    tick->block_bytes = MAX(tick->block_bytes, ledger->device_block_bytes);
}

static bool append(struct ledger_record *record, struct ledger_span span) {
    uint32_t *place = has_room() ? handles_insert(ledger_ref_of(record), SCOPE_TIMELINE) : NULL;
    if (!place)
        return false;
    record->flags |= RECORD_IN_TIMELINE;
    timeline()->spans[timeline()->count] = span;
    atomic_signal_fence(memory_order_release);
    *place = ++timeline()->count;
    return true;
}

static bool add(struct ledger_record *record) {
    bool is_in_sight = record->born_work == work_clock(ledger) && use_watch(record);
    bool is_added = append(record, (struct ledger_span){.bytes = record->bytes,
                                                        .site = record->site,
                                                        .record = ledger_ref_of(record),
                                                        .used = (uint16_t)timeline()->count,
                                                        .died = SPAN_IS_LIVE,
                                                        .flags = is_in_sight ? 0 : SPAN_UNSEEN});
    state.unused_bytes += is_added && is_in_sight ? record->bytes : 0;
    return is_added;
}

static void take_out(struct ledger_record *record) {
    stop_waiting_for(span_of(record));
    handles_remove(place_of(record));
    record->flags &= ~RECORD_IN_TIMELINE;
}

static void add_if_missing(struct ledger_record *record, void *newest) {
    if (ledger_ref_of(record) != ledger_ref_of(newest) && !(record->flags & RECORD_IN_TIMELINE) &&
        belongs(record))
        add(record);
}

static void carry_over(struct ledger_span span) {
    struct ledger_record *record = ledger_at(span.record);
    span.live_bytes = span.block_bytes = 0;
    span.used = span.used == SPAN_IS_LIVE ? span.used : 0;
    span.flags |= record->serial <= state.top_serial ? SPAN_IN_EARLIER_PEAK : 0;
    if (belongs(record))
        append(record, span);
    else
        take_out(record);
}

COLD static void start_again(struct ledger_record *newest) {
    if (!ledger->timeline) {
        const void *entry = ledger_reserve(LEDGER_TIMELINE, sizeof(struct ledger_timeline));
        ledger->timeline = entry ? ledger_publish(entry) : 0;
    }
    if (!ledger->timeline)
        return;
    struct ledger_timeline *all = timeline();
    uint32_t count = all->count;
    all->count = all->failure_tick = 0;
    all->earlier_live_bytes = state.live_top;
    all->earlier_block_bytes = state.block_top;
    for (uint32_t i = 0; i < count; i++)
        if (all->spans[i].bytes && all->spans[i].died == SPAN_IS_LIVE)
            carry_over(all->spans[i]);
    records_visit(add_if_missing, newest);
}

static bool is_much_higher(uint64_t bytes, uint64_t mark_bytes) {
    return bytes > mark_bytes + mark_bytes / HIGHER_SHARE;
}

/* Holders are sought near the peak, each time that the work has doubled. */
static void consider_search(enum language language) {
    uint64_t level = is_led_by_pools() ? ledger->device_block_bytes : ledger->live_bytes;
    if (work_clock(ledger) < MAX(state.search_work, PILE_LEAST) ||
        level < MAX(LEAST_SEARCHED_BYTES, mark() - mark() / HIGHER_SHARE))
        return;
    state.search_work = 2 * work_clock(ledger);
    bytes_to_search = level;
    language_to_search = 1 + language;
}

void timeline_search_if_due(void) {
    unsigned language = language_to_search ? atomic_exchange(&language_to_search, 0) : 0;
    if (language)
        holders_announce_peak(language - 1, bytes_to_search);
}

OUT_OF_LINE void timeline_note_birth(struct ledger_record *record) {
    if (!belongs(record))
        return;
    bool is_open = check_if_open();
    if (is_much_higher(is_led_by_pools() ? ledger->device_block_bytes : ledger->live_bytes,
                       mark())) {
        state.live_mark = MAX(state.live_mark, ledger->live_bytes);
        state.block_mark = MAX(state.block_mark, ledger->device_block_bytes);
        state.end_command = ledger->commands + OPEN_COMMANDS;
        state.search_work = MIN(state.search_work, work_clock(ledger) + OPEN_COMMANDS / 2);
        keep_reading();
        if (!is_open)
            start_again(record);
        is_open = check_if_open();
    }
    if (is_open && add(record)) {
        read_levels();
        keep_reading();
        /* Any other search would come before the program has stored this block. */
        if (holders_language_of(site_of_record(record)) == LANGUAGE_PYTHON)
            consider_search(LANGUAGE_PYTHON);
    }
    if (ledger->peak_bytes > state.live_top || ledger->device_block_peak_bytes > state.block_top)
        state.top_serial = record->serial;
    state.live_top = ledger->peak_bytes;
    state.block_top = ledger->device_block_peak_bytes;
}

void timeline_prepare_use(void) {
    struct thread_state *thread = this_thread;
    if (!timeline_is_open() || !thread || thread->generation != recorder_generation)
        return;
    inside_recorder++;
    thread->use_trace = (struct ledger_trace){.script = tracer_capture_script(thread->tracer)};
    if (!thread->use_trace.script && !thread->runs_backward)
        thread->use_trace = tracer_capture(thread->tracer, thread->lent_script);
    inside_recorder--;
    timeline_search_if_due();
}

void timeline_note_use(const struct ledger_record *record, bool is_for_good) {
    struct ledger_span *span = span_of(record);
    const struct thread_state *thread = this_thread;
    bool is_open = check_if_open();
    /* A block with no other use may well have this one. */
    if (timeline_doubts_use && !is_for_good && span->flags & SPAN_USED)
        return;
    if (work_clock(ledger) > record->born_work) {
        stop_waiting_for(span);
        span->flags |= SPAN_USED;
    }
    span->used = is_for_good ? SPAN_IS_LIVE : MAX(span->used, (uint16_t)(timeline()->count - 1));
    span->last_use = thread && is_open ? thread->use_trace : (struct ledger_trace){0};
    span->flags &= ~(SPAN_USED_IN_BACKWARD | SPAN_HELD_WHILE_IDLE);
    span->flags |= thread && thread->runs_backward ? SPAN_USED_IN_BACKWARD : 0;
    if (is_open)
        consider_search(holders_language_of(site_of_record(record)));
}

void timeline_note_death(struct ledger_record *record) {
    struct ledger_span *span = span_of(record);
    if (check_if_open())
        read_levels();
    bool is_in_sight = span_is_in_sight(ledger, record);
    take_out(record);
    span->flags |= is_in_sight ? 0 : SPAN_UNSEEN;
    span->flags |= this_thread && this_thread->runs_backward ? SPAN_ENDED_IN_BACKWARD : 0;
    span->died = (uint16_t)(timeline()->count - 1);
}

void timeline_leave_out(struct ledger_record *segment) {
    struct ledger_span *span = span_of(segment);
    take_out(segment);
    span->bytes = 0;
}

void timeline_note_holder(uint64_t address, const struct ledger_note *note) {
    const struct ledger_record *record = ledger->timeline ? record_lookup_anywhere(address) : NULL;
    if (!record || !(record->flags & RECORD_IN_TIMELINE) || note->is_librarys)
        return;
    span_of(record)->holder = ledger_ref_of(note);
    span_of(record)->flags |= SPAN_HELD_WHILE_IDLE;
}

void timeline_note_failure(void) {
    if (!ledger->timeline)
        return;
    timeline()->failure_tick = check_if_open() ? timeline()->count : 0;
    /* Of those that die in this tick, some have done so already. */
    for (struct ledger_span *span = timeline()->spans; span < timeline()->spans + timeline()->count;
         span++) {
        span->flags &= ~SPAN_LIVE_AT_FAILURE;
        span->flags |= span->died == SPAN_IS_LIVE ? SPAN_LIVE_AT_FAILURE : 0;
    }
}

void timeline_forget(void) {
    memset(&state, 0, sizeof state);
    timeline_open_until = 0;
    language_to_search = 0;
}

/* It leaves the lock held if it finds one. */
static struct ledger_span *lock_span_at(uint64_t address) {
    if (!may_record())
        return NULL;
    recorder_lock();
    const struct ledger_record *record = record_lookup_anywhere(address);
    if (record && record->flags & RECORD_IN_TIMELINE)
        return span_of(record);
    recorder_unlock();
    return NULL;
}

static bool set_shape(struct ledger_span *span, struct shape shape) {
    bool fits = shape.count <= LEDGER_MOST_DIMENSIONS;
    for (size_t i = 0; fits && i < shape.count; i++)
        fits = (uint64_t)shape.dimensions[i] <= UINT32_MAX;
    for (size_t i = 0; fits && i < shape.count; i++)
        span->dimensions[i] = (uint32_t)shape.dimensions[i];
    span->dimension_count = fits ? (uint8_t)shape.count : span->dimension_count;
    return fits;
}

void timeline_describe(uint64_t address, struct shape shape, uint8_t element_type, uint64_t layer) {
    struct ledger_span *span = lock_span_at(address);
    if (!span)
        return;
    span->element_type = set_shape(span, shape) ? element_type : 0;
    span->layer = layer;
    recorder_unlock();
}

void timeline_reshape(uint64_t address, struct shape shape) {
    struct ledger_span *span = lock_span_at(address);
    if (!span)
        return;
    uint64_t as_made = 1, as_viewed = 1;
    for (size_t i = 0; i < span->dimension_count; i++)
        as_made *= span->dimensions[i];
    for (size_t i = 0; i < shape.count; i++)
        as_viewed *= (uint64_t)shape.dimensions[i];
    if (span->dimension_count && as_made == as_viewed && !(span->flags & SPAN_SHAPED_BY_VIEW) &&
        set_shape(span, shape))
        span->flags |= SPAN_SHAPED_BY_VIEW;
    recorder_unlock();
}

size_t timeline_list_layers(uint64_t layers[LEDGER_SPANS]) {
    size_t count = 0;
    recorder_lock();
    for (size_t i = 0; ledger->timeline && i < timeline()->count; i++)
        if (timeline()->spans[i].layer)
            layers[count++] = timeline()->spans[i].layer;
    recorder_unlock();
    return count;
}

void timeline_name_layer(uint64_t layer, const char *packed_path) {
    struct ledger_note_key key = {
        .type = NOTE_LAYER, .text = record_string(packed_path), .error = (int32_t)(layer >> 4)};
    recorder_lock();
    struct ledger_note *note = note_add(&key, 1);
    if (note)
        note->bytes = layer;
    recorder_unlock();
}
