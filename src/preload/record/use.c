/* Finds the watched blocks that a command names. */
#include "preload/record/handles.h"
#include "preload/record/padding.h"
#include "preload/record/page_filter.h"
#include "preload/record/timeline.h"
#include "preload/record/watch.h"

#include <sys/param.h>

void use_count_write(struct key buffer) {
    if (!may_record())
        return;
    recorder_lock();
    const uint32_t *place = buffer.handle ? handles_find(buffer.handle, buffer.scope) : NULL;
    const struct ledger_record *record = place ? ledger_at(*place) : NULL;
    if (record && recorder.serial - record->serial >= PILE_LEAST)
        use_count_command();
    recorder_unlock();
}

uint64_t note_use_at(uint64_t address) {
    uint64_t due = UINT64_MAX;
    if (!page_filter_may_hold(address))
        return due;
    FOR_EACH_RANGE (range, &watched_blocks, address, address + 1) {
        struct ledger_record *record = ledger_at(range.record);
        note_use_of(record);
        due = MIN(due, use_next_due(record->born_work));
    }
    uint64_t next_look = tables_look_at(address);
    return MIN(due, next_look);
}

OUT_OF_LINE static void look_up_use(uint64_t address) {
    if (page_filter_is_muted(address, work_clock(ledger)) && !timeline_is_open())
        return;
    timeline_prepare_use();
    recorder_lock();
    page_filter_mute(address, note_use_at(address));
    recorder_unlock();
}

void use_address(uint64_t address) {
    if (UNLIKELY(page_filter_may_hold(address)))
        look_up_use(address);
}

void use_lasted_until_now(uint64_t address) {
    if (!may_record() || !page_filter_may_hold(address))
        return;
    recorder_lock();
    FOR_EACH_RANGE (range, &watched_blocks, address, address + 1)
        ((struct ledger_record *)ledger_at(range.record))->flags |= RECORD_SETTLED;
    recorder_unlock();
}

/* A small lower half is most likely an `int` over the lower half of an old address, in a part of a
 * struct that nothing has set. Then it falls, launch after launch, in the block that lies across a
 * multiple of 4 GiB. For a block that starts there, it may well be real. */
static bool is_half_written(uint64_t address) {
    if ((uint32_t)address > UINT16_MAX)
        return false;
    bool may_be_real = false;
    recorder_lock();
    FOR_EACH_RANGE (range, &watched_blocks, address, address + 1)
        may_be_real |= range.start >> 32 == address >> 32;
    recorder_unlock();
    return !may_be_real;
}

OUT_OF_LINE static void use_word_of_struct(uint64_t word, bool is_padding) {
    if (is_half_written(word))
        return;
    timeline_doubts_use = is_padding;
    look_up_use(word);
    timeline_doubts_use = false;
}

void use_words(const void *bytes, size_t size, uint64_t parameter) {
    size_t total = size / sizeof(uint64_t);
    if (total == 1) {
        use_address(word_at(bytes, 0));
        return;
    }
    for (size_t first = 0; first < total; first += 64) {
        size_t count = MIN(total - first, 64);
        uint64_t padding = parameter && total <= MOST_PADDED_WORDS
                               ? padding_among(parameter, bytes, first, count)
                               : 0;
        uint64_t bits = page_filter_near((const char *)bytes + first * sizeof bits, count);
        for (; bits; bits &= bits - 1) {
            uint64_t word = word_at(bytes, first + (size_t)__builtin_ctzll(bits));
            if (UNLIKELY(page_filter_may_hold(word)))
                use_word_of_struct(word, padding & bits & -bits);
        }
    }
}

/* A pool's block has the handle of its buffer. */
static void note_buffer(struct ledger_record *record) {
    if (record->flags & RECORD_WATCHED)
        note_use_of(record);
    note_use_at(record->handle);
}

void note_use_of_object(struct key object) {
    struct ledger_record *record = record_lookup(object);
    if (record)
        note_buffer(record);
    else
        note_use_at(object.handle);
    if (record && record->parent)
        note_buffer(ledger_at(record->parent));
}

void use_object(struct key object) {
    timeline_prepare_use();
    recorder_lock();
    note_use_of_object(object);
    recorder_unlock();
}

void use_escapes_up_to(uint64_t serial, enum unseen_reason reason) {
    if (recorder_is_started() && serial > ledger->unseen_serial) {
        ledger->unseen_serial = serial;
        ledger->unseen_reason = reason;
    }
}
