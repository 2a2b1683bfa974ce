/* A kernel can reach a block through a table of addresses, and then no command names it. This finds
 * such tables: those that are uploaded, and those that the host writes where the device reads. */
#include "preload/record/page_filter.h"
#include "preload/record/reading.h"
#include "preload/record/watch.h"
#include "preload/stacks/stack_pages.h"

enum {
    /* A table has an address within this many words of its start, and of the last. */
    TABLE_GAP_WORDS = 32,
    SIGHTING_BITS = 10,
    /* A look at managed memory may move a page to the host and back. */
    FIRST_MANAGED_LOOKS = 64,
    COMMANDS_PER_MANAGED_LOOK = 256,
};

static struct range_tree host_writes;
static uint64_t managed_looks;

/* An address that commands keep naming is looked at ever more seldom, by the work clock. */
static struct sighting { uint64_t address, pause, next_look; } sightings[1 << SIGHTING_BITS];

static void escape(uint64_t address, enum unseen_reason reason) {
    if (!page_filter_may_hold(address))
        return;
    FOR_EACH_RANGE (range, &watched_blocks, address, address + 1) {
        struct ledger_record *record = ledger_at(range.record);
        record->flags |= RECORD_ESCAPED;
        site_of_record(record)->lives.unseen_reason = reason;
        use_unwatch(record);
    }
}

void use_escapes(uint64_t address, enum unseen_reason reason) {
    if (!may_record())
        return;
    recorder_lock();
    escape(address, reason);
    recorder_unlock();
}

bool use_may_escape(void) {
    return reading_has_blocks() && may_record();
}

/* Returns whether it could be read. */
static bool read_table(const void *bytes, size_t size,
                       void (*found)(uint64_t, enum unseen_reason)) {
    struct readable readable = {0};
    struct filter_bounds bounds = page_filter_bounds();
    for (size_t i = 0, last = 0; i < size / sizeof(uint64_t) && i < last + TABLE_GAP_WORDS; i++) {
        uintptr_t word = (uintptr_t)bytes + i * sizeof(uint64_t);
        if (word + sizeof(uint64_t) > readable.end &&
            !(readable_reach(&readable, word) && readable_reach(&readable, word + sizeof word - 1)))
            return false;
        last = word_at(bytes, i) - bounds.lowest < bounds.span ? i : last;
        if (page_filter_may_hold(word_at(bytes, i)))
            found(word_at(bytes, i), UNSEEN_TABLE);
    }
    return true;
}

void use_escapes_in(const void *bytes, size_t size) {
    if (use_may_escape() && !read_table(bytes, size, use_escapes))
        use_escapes_up_to(recorder.serial, UNSEEN_UNREADABLE);
}

void tables_add(struct ledger_record *record) {
    struct range range = range_of(record);
    if (range.end <= range.start || !range_tree_add(&host_writes, range))
        return;
    record->flags |= RECORD_HOST_WRITES;
    page_filter_count(range.start, range.end, 1);
}

void tables_remove(struct ledger_record *record) {
    record->flags &= ~RECORD_HOST_WRITES;
    range_tree_remove(&host_writes, record->handle, ledger_ref_of(record));
    page_filter_count(record->handle, range_of(record).end, -1);
}

static void look_into(struct range range, uint64_t address) {
    const struct ledger_record *memory = ledger_at(range.record);
    if (site_of_record(memory)->key.memory == MEMORY_MANAGED) {
        /* What was made before a whole pile, and is still named, may be that pile's table. */
        bool is_suspect = address == range.start && recorder.serial - memory->serial >= PILE_LEAST;
        if (!memory->device || ledger->devices[memory->device - 1].guards_managed) {
            if (is_suspect)
                use_escapes_up_to(recorder.serial, UNSEEN_UNREADABLE);
            return;
        }
        if (!is_suspect &&
            managed_looks > FIRST_MANAGED_LOOKS + ledger->commands / COMMANDS_PER_MANAGED_LOOK)
            return;
        managed_looks++;
    }
    read_table((const void *)address, range.end - address, escape);
}

uint64_t tables_look_at(uint64_t address) {
    struct range range = range_tree_next(&host_writes, NO_RANGE, address, address + 1);
    if (!range.record || address % sizeof(uint64_t))
        return UINT64_MAX;
    /* With the serial, an address that is given out again starts afresh. */
    uint64_t name = address ^ ((struct ledger_record *)ledger_at(range.record))->serial << 48;
    struct sighting *sighting = &sightings[hash_of_word(name, SIGHTING_BITS)];
    if (sighting->address != name)
        *sighting = (struct sighting){.address = name};
    if (work_clock(ledger) >= sighting->next_look) {
        sighting->next_look = work_clock(ledger) + sighting->pause / 4;
        sighting->pause += sighting->pause / 4 + 1;
        look_into(range, address);
    }
    return sighting->next_look;
}

void tables_forget(void) {
    host_writes = (struct range_tree){0};
    managed_looks = 0;
}
