#include "preload/store/store.h"

#include "preload/store/intern.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { WIPE_ON_FORK = 18 }; /* MADV_WIPEONFORK, which old headers lack */

struct recorder_state recorder;
READ_MOSTLY uint32_t recorder_generation = 1;

static _Atomic uint32_t started_without_page;
static _Atomic uint32_t *started_word = &started_without_page;
READ_MOSTLY const _Atomic uint32_t *_Atomic recorder_started = &started_without_page;

static _Atomic int owner;
static bool parent_had_started;

int store_owner(void) {
    return atomic_load_explicit(&owner, memory_order_relaxed);
}

void store_claim(void) {
    atomic_store_explicit(&owner, getpid(), memory_order_relaxed);
}

void store_mark_started(void) {
    if (started_word == &started_without_page) {
        size_t size = (size_t)getpagesize();
        void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (page != MAP_FAILED) {
            madvise(page, size, WIPE_ON_FORK);
            started_word = page;
            atomic_store(&recorder_started, started_word);
        }
    }
    atomic_store(started_word, recorder_generation);
}

void store_forget(void) {
    parent_had_started = true;
    owner = 0;
    atomic_store(started_word, 0);
    recorder_generation++;
    ledger_forget();
    intern_forget();
}

bool recorder_has_inherited_handles(void) {
    return parent_had_started || (store_owner() && store_owner() != getpid());
}

OUT_OF_LINE ledger_ref record_intern(enum ledger_type type, const void *bytes, size_t size) {
    if (!recorder_is_started())
        return 0;
    recorder_lock();
    ledger_ref ref = intern(type, bytes, size, size);
    recorder_unlock();
    return ref;
}

OUT_OF_LINE ledger_ref record_string(const char *text) {
    return text ? record_intern(LEDGER_STRING, text, strlen(text)) : 0;
}

ledger_ref record_module(struct module *module) {
    uint64_t cached = atomic_load_explicit(&module->cached_ref, memory_order_relaxed);
    if (cached >> 32 == recorder_generation)
        return (ledger_ref)cached;
    struct ledger_module entry = {.path = record_string(module->path),
                                  .is_program = module->is_program};
    if (module->build_id_size)
        entry.build_id = record_intern(LEDGER_STRING, module->build_id, module->build_id_size);
    ledger_ref ref =
        entry.path ? record_intern(LEDGER_MODULE, &entry.path, sizeof entry - sizeof entry.entry)
                   : 0;
    if (ref)
        atomic_store(&module->cached_ref, (uint64_t)recorder_generation << 32 | ref);
    return ref;
}

OUT_OF_LINE struct ledger_note *note_add(const struct ledger_note_key *key, uint64_t count) {
    ledger_ref ref = intern(LEDGER_NOTE, key, sizeof *key,
                            sizeof(struct ledger_note) - sizeof(struct ledger_entry));
    if (!ref)
        return NULL;
    struct ledger_note *note = ledger_at(ref);
    note->count += count;
    return note;
}

COLD void record_notice(enum notice_type type, const char *subject, int number) {
    if (!recorder_is_started())
        return;
    struct ledger_note_key key = {.type = NOTE_NOTICE,
                                  .fault = (uint16_t)type,
                                  .text = record_string(subject),
                                  .error = number};
    recorder_lock();
    bool is_noted = note_add(&key, 1);
    recorder_unlock();
    if (!is_noted && notice_is_blind_spot(type))
        count_dropped();
}
