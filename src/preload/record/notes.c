/* What is worth telling beyond the records: failed calls and late releases. */
#include "preload/record/state.h"
#include "preload/store/requests.h"
#include "shared/pile.h"

/* Frameworks probe and retry, so after a report the next failure has to wait, and longer each time.
 */
#define FIRST_FAILURE_PAUSE_NS UINT64_C(10000000000)

static struct ledger_note *note_event(struct call *call, const struct ledger_note_key *key) {
    struct ledger_note *note = note_add(key, 1);
    if (!note) {
        count_dropped();
        return NULL;
    }
    note->last_ns = call_time(call);
    note->last_work = work_clock(ledger);
    note->last_serial = recorder.serial;
    if (note->count == 1)
        note->first_ns = note->last_ns;
    return note;
}

static struct ledger_note_key failure_key(struct call *call, enum ledger_note_type type,
                                          struct failure failure) {
    return (struct ledger_note_key){
        .type = (uint16_t)type,
        .trace = call_trace(call),
        .api = call_api(call),
        .text = record_string(failure.name),
        .error = failure.error,
    };
}

static enum release_fault explain(struct key key, uint64_t kinds, ledger_ref *site) {
    const struct ledger_record *record = record_lookup(key);
    const struct ledger_record *other = record ? NULL : record_lookup_anywhere(key.handle);
    /* A pool's block at the address of an ended handle is the newer of the two. */
    bool is_block = other && ((const struct ledger_site *)ledger_at(other->site))->total;
    if (!record && !is_block && (*site = ended_site(key.handle)))
        return FAULT_SECOND_RELEASE;
    if (!record && !(record = other))
        return FAULT_UNKNOWN_HANDLE;
    *site = record->site;
    if (!record->references)
        return FAULT_SECOND_RELEASE;
    const struct ledger_site *maker = ledger_at(record->site);
    return kinds >> maker->key.kind & 1 ? FAULT_REJECTED : FAULT_WRONG_FUNCTION;
}

COLD void record_failed_release(struct call *call, struct key key, uint64_t kinds,
                                struct failure failure) {
    if (!call->thread)
        return;
    struct ledger_note_key note_key = failure_key(call, NOTE_FAILED_RELEASE, failure);
    recorder_lock();
    enum release_fault fault = explain(key, kinds, &note_key.site);
    note_key.fault = fault == FAULT_REJECTED && failure.lacks_context ? FAULT_NO_CONTEXT : fault;
    bool is_parents = fault == FAULT_UNKNOWN_HANDLE && recorder_has_inherited_handles();
    struct ledger_note *note = is_parents ? NULL : note_event(call, &note_key);
    const struct ledger_record *record = record_lookup(key);
    if (note && record)
        note->bytes += record->bytes;
    recorder_unlock();
}

COLD static ledger_ref note_second_release(struct call *call, struct key key) {
    struct ledger_note_key note_key = failure_key(call, NOTE_FAILED_RELEASE, (struct failure){0});
    note_key.fault = FAULT_SECOND_RELEASE;
    recorder_lock();
    note_key.site = ended_site(key.handle);
    struct ledger_note *note = note_key.site ? note_event(call, &note_key) : NULL;
    recorder_unlock();
    return note ? ledger_ref_of(note) : 0;
}

ledger_ref record_if_second_release(struct call *call, struct key key) {
    return call->thread && ended_site(key.handle) ? note_second_release(call, key) : 0;
}

COLD void record_withdraw(ledger_ref note) {
    recorder_lock();
    ((struct ledger_note *)ledger_at(note))->count--;
    recorder_unlock();
}

COLD void record_allocation_failure(struct call *call, uint64_t bytes, struct failure failure) {
    static uint64_t quiet_until_ns;
    static uint64_t pause_ns = FIRST_FAILURE_PAUSE_NS;
    static uint32_t generation;
    if (!call->thread)
        return;
    struct ledger_note_key key = failure_key(call, NOTE_ALLOCATION_FAILURE, failure);
    recorder_lock();
    struct ledger_note *note = note_event(call, &key);
    if (note)
        note->bytes = bytes;
    bool is_due = generation != recorder_generation || call_time(call) >= quiet_until_ns;
    if (is_due) {
        generation = recorder_generation;
        quiet_until_ns = call_time(call) + pause_ns;
        pause_ns *= 2;
        pools_keep_layout();
    }
    recorder_unlock();
    if (is_due) {
        request_failure_report();
        holders_announce(call->thread, true);
    }
}

COLD void record_pool_failure(struct call *call, uint64_t bytes) {
    if (!call->thread)
        return;
    struct ledger_note_key key = failure_key(call, NOTE_POOL_FAILURE, (struct failure){0});
    recorder_lock();
    struct ledger_note *note = note_event(call, &key);
    if (note)
        note->bytes = bytes;
    pools_keep_layout();
    recorder_unlock();
    holders_announce(call->thread, true);
}

OUT_OF_LINE void note_large_release(struct call *call, ledger_ref site, uint64_t bytes) {
    struct thread_state *thread = call->thread;
    struct large_release release = {call_trace(call), site, 1, bytes};
    for (size_t i = 0; i < thread->large_release_count; i++) {
        struct large_release *known = &thread->large_releases[i];
        if (known->site == site && known->trace.native == release.trace.native &&
            known->trace.script == release.trace.script) {
            known->count++;
            known->bytes += bytes;
            return;
        }
    }
    /* The latest matters most: only it can be inside the call that allocates next. */
    if (thread->large_release_count == MAX_LARGE_RELEASES)
        thread->large_release_count--;
    thread->large_releases[thread->large_release_count++] = release;
}

OUT_OF_LINE void note_handovers(struct thread_state *thread, ledger_ref next_site) {
    for (size_t i = 0; i < thread->large_release_count; i++) {
        const struct large_release *release = &thread->large_releases[i];
        struct ledger_note_key key = {.type = NOTE_RELEASE_THEN_CREATE,
                                      .trace = release->trace,
                                      .site = release->site,
                                      .other = next_site};
        struct ledger_note *note = note_add(&key, release->count);
        if (note)
            note->bytes += release->bytes;
    }
    thread->large_release_count = 0;
}
