#include "preload/record/state.h"

enum { MOST_OPEN = 64, MOST_PAIRS = 128 };

static struct journal *open_journals[MOST_OPEN];
READ_MOSTLY static size_t open_count;
READ_MOSTLY static uint64_t room_set_aside;

static bool is_plain(const struct creation *creation) {
    return creation->memory != MEMORY_POOLED && !creation->parent.handle &&
           !creation->record_flags && !creation->is_counted && !creation->site &&
           creation->key.scope < SCOPE_POOL_BLOCK && creation->memory != MEMORY_BORROWED;
}

/* The handle's last release must be on record. Otherwise that may still be under way in another
 * thread, and only the table can put the two in order. */
static bool fits(const struct journal *journal, const struct creation *creation, ledger_ref site,
                 uint64_t bytes) {
    return !atomic_load_explicit(&journal->handle, memory_order_acquire) &&
           atomic_load_explicit(&journal->site, memory_order_relaxed) == site &&
           journal->pairs->count < MOST_PAIRS && bytes >= journal->least_bytes &&
           bytes <= journal->most_bytes && creation->key.scope == journal->record->scope &&
           creation->context == journal->record->link && creation->device == journal->device &&
           creation->beside.handle == journal->beside && ended_site(creation->key.handle) == site;
}

bool journal_create(struct call *call, const struct creation *creation, ledger_ref site) {
    struct journal *journal = &call->thread->journal;
    if (!site || atomic_load_explicit(&journal->site, memory_order_relaxed) != site ||
        !is_plain(creation))
        return false;
    uint64_t bytes = creation->memory == MEMORY_NONE ? 0 : creation->bytes;
    lock_take(&journal->lock);
    bool is_taken = fits(journal, creation, site, bytes);
    if (is_taken) {
        ended_remove(creation->key.handle);
        journal->record->handle = creation->key.handle;
        journal->record->bytes = bytes;
        if (call->start_ns) {
            journal->timed_creates++;
            journal->create_ns += call_time(call) - call->start_ns;
        }
        journal->pairs->count++;
        journal->pairs->bytes += bytes;
        atomic_store_explicit(&journal->record->serial, journal->serial, memory_order_release);
        atomic_store_explicit(&journal->handle, creation->key.handle, memory_order_release);
    }
    lock_drop(&journal->lock);
    return is_taken;
}

bool journal_release(struct call *call, struct key key) {
    struct journal *journal = &call->thread->journal;
    if (!key.handle || atomic_load_explicit(&journal->handle, memory_order_relaxed) != key.handle)
        return false;
    lock_take(&journal->lock);
    bool is_taken = atomic_load_explicit(&journal->handle, memory_order_relaxed) &&
                    journal->record->scope == key.scope;
    if (is_taken) {
        atomic_store_explicit(&journal->record->serial, 0, memory_order_relaxed);
        if (call->start_ns) {
            journal->timed_releases++;
            journal->release_ns += call_time(call) - call->start_ns;
        }
        ended_add(key.handle, journal->record->site);
        atomic_store_explicit(&journal->handle, 0, memory_order_release);
    }
    lock_drop(&journal->lock);
    return is_taken;
}

void journal_note_creation(struct thread_state *thread, const struct creation *creation,
                           ledger_ref record) {
    struct journal *journal = &thread->journal;
    bool is_candidate = is_plain(creation) && creation->bytes < LEDGER_LARGE_BYTES &&
                        !((const struct ledger_record *)ledger_at(record))->flags &&
                        !((const struct ledger_record *)ledger_at(record))->label;
    journal->made = is_candidate ? record : 0;
    journal->beside = creation->beside.handle;
    journal->device = creation->device;
}

static uint64_t room_under_peak(void) {
    uint64_t room = ledger->peak_bytes - ledger->live_bytes;
    return peak_is_watched && peak_watch_room() < room ? peak_watch_room() : room;
}

/* The record has just ended, and still has all that the next will have in common with it. One
 * serial serves them all, since a mark closes the journal. */
OUT_OF_LINE static void open_journal(struct thread_state *thread, struct ledger_record *record) {
    struct journal *journal = &thread->journal;
    const struct ledger_site *site = ledger_at(record->site);
    journal->room = memory_is_counted(site->key.memory) ? record->bytes : 0;
    if (room_set_aside + journal->room > room_under_peak())
        return;
    room_set_aside += journal->room;
    thread->spare = 0;
    record->references = 1;
    record->retains = 0;
    record->flags = RECORD_IN_JOURNAL;
    record->born_ns = ledger->last_event_ns;
    journal->record = record;
    journal->pairs = &((struct ledger_thread *)ledger_at(thread->entry))->pairs;
    journal->pairs->site = record->site;
    journal->serial = ++recorder.serial;
    journal->least_bytes = site->smallest_bytes;
    journal->most_bytes = record->bytes;
    atomic_store_explicit(&journal->site, record->site, memory_order_relaxed);
    open_journals[open_count++] = journal;
}

void journal_note_release(struct thread_state *thread, ledger_ref record) {
    struct journal *journal = &thread->journal;
    struct ledger_record *ended = ledger_at(record);
    bool is_pair = record && journal->made == record && thread->spare == record &&
                   ended->thread == thread->entry;
    ledger_ref site = is_pair ? ended->site : 0;
    if (site && site == journal->paired_site && site_is_busy(ledger_at(site)) && thread->entry &&
        open_count < MOST_OPEN)
        open_journal(thread, ended);
    journal->paired_site = site;
    journal->made = 0;
}

OUT_OF_LINE static void close_open(struct journal *journal) {
    lock_take(&journal->lock);
    bool is_live = atomic_load_explicit(&journal->handle, memory_order_acquire);
    room_set_aside -= journal->room;
    struct ledger_pairs pairs = *journal->pairs;
    journal->pairs->count = journal->pairs->bytes = 0;
    struct ledger_site *site = ledger_at(pairs.site);
    site->timed_creates += journal->timed_creates;
    site->create_ns += journal->create_ns;
    site->timed_releases += journal->timed_releases;
    site->release_ns += journal->release_ns;
    journal->timed_creates = journal->create_ns = journal->timed_releases = journal->release_ns = 0;
    site_add_pairs(site, pairs.count - is_live,
                   pairs.bytes - (is_live ? journal->record->bytes : 0));
    journal->record->flags = 0;
    record_take_over(journal->record);
    atomic_store_explicit(&journal->site, 0, memory_order_relaxed);
    atomic_store_explicit(&journal->handle, 0, memory_order_release);
    lock_drop(&journal->lock);
    size_t at = 0;
    while (open_journals[at] != journal)
        at++;
    open_journals[at] = open_journals[--open_count];
}

void journal_close(struct journal *journal) {
    if (UNLIKELY(atomic_load_explicit(&journal->site, memory_order_relaxed)))
        close_open(journal);
}

bool journals_give_up(uint64_t handle) {
    for (size_t i = 0; UNLIKELY(i < open_count) && handle; i++)
        if (atomic_load_explicit(&open_journals[i]->handle, memory_order_acquire) == handle) {
            close_open(open_journals[i]);
            return true;
        }
    return false;
}

void journals_make_room(uint64_t bytes) {
    for (size_t i = open_count; i-- > 0 && room_set_aside;) {
        if (room_set_aside + bytes <= room_under_peak())
            return;
        if (open_journals[i]->room)
            close_open(open_journals[i]);
    }
}

uint64_t journals_room(void) {
    return room_set_aside;
}

void journals_close(void) {
    while (open_count)
        close_open(open_journals[open_count - 1]);
}

void journals_forget(void) {
    open_count = room_set_aside = 0;
}
