#include "preload/record/reading.h"

#include "preload/record/use.h"

static size_t round_count; /* of the watched blocks, those with RECORD_OPENS_ROUND */
static uint64_t latest_birth = UINT64_MAX, newest_serial;
static _Atomic size_t block_count;

static void set_count(size_t count) {
    atomic_store_explicit(&block_count, count, memory_order_relaxed);
}

static uint64_t until_for_piles, until_at_least;

static void store_end(void) {
    uint64_t command = until_for_piles > until_at_least ? until_for_piles : until_at_least;
    if (ledger->reads_until != command)
        atomic_store_explicit(&ledger->reads_until, command, memory_order_relaxed);
}

static void read_until(uint64_t command) {
    until_for_piles = command;
    store_end();
}

void reading_go_on_until(uint64_t command) {
    /* What is being made now has missed nothing. */
    if (ledger->reads_until && !ledger_reads_use(ledger) && command > ledger->commands)
        use_escapes_up_to(recorder.serial - 1, UNSEEN_UNWATCHED);
    until_at_least = command;
    store_end();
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
    bool has_started = until_for_piles;
    if (ledger->reads_until && !ledger_reads_use(ledger) && block_count > 1)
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
    if (until_for_piles && !block_count)
        read_until(1);
    else if (until_for_piles == UINT64_MAX && round_count < PILE_LEAST)
        read_until(end_of_settling());
}

bool reading_has_blocks(void) {
    return atomic_load_explicit(&block_count, memory_order_relaxed);
}

void reading_forget(void) {
    latest_birth = UINT64_MAX;
    round_count = newest_serial = until_for_piles = until_at_least = 0;
    set_count(0);
}
