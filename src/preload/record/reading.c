#include "preload/record/reading.h"

#include "preload/record/use.h"

#include <string.h>

enum { LEAST_COMMANDS_READ = 4096 };

/* Watched blocks with no work between their births. A block that has no place here counts as a
 * round of its own, so the smallest round makes way for a new one. */
static struct round {
    uint64_t work, first_serial, last_serial;
    size_t count;
} rounds[PILE_LEAST_ROUNDS], *latest = rounds;

static size_t round_count;
static _Atomic size_t block_count;

static void set_count(size_t count) {
    atomic_store_explicit(&block_count, count, memory_order_relaxed);
}

static void read_until(uint64_t command) {
    if (ledger->reads_until != command)
        atomic_store_explicit(&ledger->reads_until, command, memory_order_relaxed);
}

static uint64_t end_of_settling(void) {
    return (SETTLING_FACTOR + 1) * ledger->commands + LEAST_COMMANDS_READ;
}

static void join_round(uint64_t serial) {
    uint64_t work = work_clock(ledger);
    if (latest->count && latest->work == work && serial > latest->last_serial) {
        latest->last_serial = serial;
        latest->count++;
        return;
    }
    for (struct round *round = rounds; round < rounds + COUNT_OF(rounds); round++)
        latest = round->count < latest->count ? round : latest;
    round_count += latest->count ? latest->count : 1;
    *latest = (struct round){work, serial, serial, 1};
}

static void leave_round(uint64_t serial) {
    for (struct round *round = rounds; round < rounds + COUNT_OF(rounds); round++) {
        if (round->count && serial >= round->first_serial && serial <= round->last_serial) {
            round_count -= !--round->count;
            return;
        }
    }
    round_count--;
}

void reading_add(uint64_t serial) {
    set_count(block_count + 1);
    join_round(serial);
    bool has_started = ledger->reads_until;
    if (has_started && !ledger_reads_use(ledger))
        use_escapes_up_to(serial - 1);
    if (round_count >= PILE_LEAST_ROUNDS)
        read_until(UINT64_MAX);
    else if (has_started || block_count >= PILE_LEAST_ROUNDS)
        read_until(end_of_settling());
}

void reading_remove(uint64_t serial) {
    set_count(block_count - 1);
    leave_round(serial);
    if (ledger->reads_until && !block_count)
        read_until(1);
    else if (ledger->reads_until == UINT64_MAX && round_count < PILE_LEAST_ROUNDS)
        read_until(end_of_settling());
}

bool reading_has_blocks(void) {
    return atomic_load_explicit(&block_count, memory_order_relaxed);
}

void reading_forget(void) {
    memset(rounds, 0, sizeof rounds);
    round_count = 0;
    set_count(0);
}
