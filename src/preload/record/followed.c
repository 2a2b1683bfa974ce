/* The use of handles without a size. Most commands name only handles that are watched no longer, or
 * whose use was noted a moment ago, and those take no lock. */
#include "preload/record/handles.h"
#include "preload/record/watch.h"

#include <sys/param.h>

_Atomic uint64_t followed_bits[(1 << FOLLOWED_BITS) / 64];
THREAD_LOCAL unsigned use_ignored_waits;

/* Where a slot has only one handle, `sum` is that handle. */
static struct slot {
    _Atomic uint64_t sum, count;
    _Atomic uint64_t due; /* the work at which its use is next worth noting */
} slots[1 << FOLLOWED_BITS];

static void count_handle(uint64_t handle, int change) {
    size_t index = hash_of_word(handle, FOLLOWED_BITS);
    struct slot *slot = &slots[index];
    uint64_t count = slot->count + (uint64_t)change;
    uint64_t others = followed_bits[index / 64] & ~(UINT64_C(1) << index % 64);
    atomic_store_explicit(&slot->sum, slot->sum ^ handle, memory_order_relaxed);
    atomic_store_explicit(&slot->count, count, memory_order_relaxed);
    atomic_store_explicit(&slot->due, 0, memory_order_relaxed);
    atomic_store_explicit(&followed_bits[index / 64], others | (uint64_t)(count > 0) << index % 64,
                          memory_order_relaxed);
}

static bool is_followed(const struct ledger_record *record) {
    return record && record->flags & RECORD_FOLLOWED && record->flags & RECORD_WATCHED;
}

/* And of what it was made from. */
static void note_use_with_parents(struct ledger_record *record) {
    for (; record; record = record->parent ? ledger_at(record->parent) : NULL)
        if (is_followed(record))
            note_use_of(record);
}

void followed_add(const struct ledger_record *record) {
    count_handle(record->handle, 1);
    /* A program may get no work but through kernels that are made for one launch. */
    if (record->parent)
        note_use_with_parents(ledger_at(record->parent));
}

void followed_remove(const struct ledger_record *record) {
    count_handle(record->handle, -1);
}

static void forget_part(uint64_t handle, uint32_t *place) {
    handles_remove(place);
    count_handle(handle, -1);
}

/* A part is forgotten when it is next met, and not with its whole. */
static struct ledger_record *record_or_whole(struct key key) {
    uint32_t *place = handles_find(key.handle, key.scope);
    if (place)
        return ledger_at(*place);
    place = handles_find(key.handle, SCOPE_PART_OF_HANDLE);
    struct ledger_record *whole = place ? ledger_at(*place) : NULL;
    if (place && !is_followed(whole))
        forget_part(key.handle, place);
    return whole;
}

void use_note_part(const void *part, struct key whole) {
    if (!may_record() || !(use_may_follow(whole.handle) || use_may_follow((uintptr_t)part)))
        return;
    recorder_lock();
    const struct ledger_record *record = record_or_whole(whole);
    uint32_t *place = handles_find((uintptr_t)part, SCOPE_PART_OF_HANDLE);
    if (place)
        forget_part((uintptr_t)part, place);
    if (is_followed(record) && (place = handles_insert((uintptr_t)part, SCOPE_PART_OF_HANDLE))) {
        *place = ledger_ref_of(record);
        count_handle((uintptr_t)part, 1);
    }
    recorder_unlock();
}

void followed_look_up(struct key key) {
    struct ledger_record *record = record_or_whole(key);
    if (!is_followed(record))
        return;
    /* An event comes from a queue, but a wait for it gives that no work. */
    if (site_of_record(record)->key.kind == KIND_EVENT)
        note_use_of(record);
    else
        note_use_with_parents(record);
    struct slot *slot = &slots[hash_of_word(key.handle, FOLLOWED_BITS)];
    /* Markers and waits do not move the work clock, and a second use at one reading is no news. */
    uint64_t due = MAX(use_next_due(record->born_work), work_clock(ledger) + 1);
    if (slot->count == 1 && slot->sum == key.handle)
        atomic_store_explicit(&slot->due, due, memory_order_relaxed);
}

OUT_OF_LINE void use_followed_handle(struct key key) {
    const struct slot *slot = &slots[hash_of_word(key.handle, FOLLOWED_BITS)];
    if (!may_record() || use_ignored_waits ||
        (slot->count == 1 && (slot->sum != key.handle || work_clock(ledger) < slot->due)))
        return;
    recorder_lock();
    followed_look_up(key);
    recorder_unlock();
}

void followed_forget(void) {
    for (size_t i = 0; i < COUNT_OF(slots); i++)
        if (followed_bits[i / 64] >> i % 64 & 1)
            slots[i].sum = slots[i].count = 0;
    memset(followed_bits, 0, sizeof followed_bits);
}
