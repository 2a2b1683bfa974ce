#include "preload/record/reading.h"

#include "preload/record/use.h"

static size_t round_count; /* of the watched blocks, those with RECORD_OPENS_ROUND */
static uint64_t latest_birth = UINT64_MAX, newest_serial;
static _Atomic size_t block_count;

static void set_count(size_t count) {
    atomic_store_explicit(&block_count, count, memory_order_relaxed);
}

static void read_until(uint64_t command) {
    if (ledger->reads_until != command)
        atomic_store_explicit(&ledger->reads_until, command, memory_order_relaxed);
}

static uint64_t end_of_settling(void) {
    return settling_work(ledger->commands) * 3 / 2;
}

void reading_add(struct ledger_record *record, uint64_t serial) {
    set_count(block_count + 1);
    if (record->born_work != latest_birth) {
        record->flags |= RECORD_OPENS_ROUND;
        round_count++;
    }
    latest_birth = record->born_work;
    bool has_started = ledger->reads_until;
    if (has_started && !ledger_reads_use(ledger) && block_count > 1)
        use_escapes_up_to(newest_serial, UNSEEN_UNWATCHED);
    newest_serial = serial > newest_serial ? serial : newest_serial;
    if (round_count >= PILE_LEAST)
        read_until(UINT64_MAX);
    else if (has_started || block_count >= PILE_LEAST)
        read_until(end_of_settling());
}

void reading_remove(struct ledger_record *record) {
    set_count(block_count - 1);
    if (record->flags & RECORD_OPENS_ROUND) {
        round_count--;
        latest_birth = record->born_work == latest_birth ? UINT64_MAX : latest_birth;
    }
    record->flags &= ~RECORD_OPENS_ROUND;
    if (ledger->reads_until && !block_count)
        read_until(1);
    else if (ledger->reads_until == UINT64_MAX && round_count < PILE_LEAST)
        read_until(end_of_settling());
}

bool reading_has_blocks(void) {
    return atomic_load_explicit(&block_count, memory_order_relaxed);
}

void reading_forget(void) {
    latest_birth = UINT64_MAX;
    round_count = newest_serial = 0;
    set_count(0);
}
