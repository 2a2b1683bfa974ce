/* A notebook's cells. Those that run before the first GPU call wait here for a ledger. */
#include "preload/base/arena.h"
#include "preload/record/state.h"

#include <string.h>

enum { MOST_CELLS = 16384, LONGEST_SOURCE = 1 << 16 };

static struct cell {
    struct cell *next;
    int number;
    char file_and_source[];
} * waiting;

static _Atomic unsigned cell_count;

static void store(const char *file, int number, const char *source) {
    struct ledger_note_key key = {
        .type = NOTE_CELL,
        .text = record_string(file),
        .api = record_intern(LEDGER_STRING, source, strnlen(source, LONGEST_SOURCE)),
        .error = number};
    recorder_lock();
    note_add(&key, 1);
    recorder_unlock();
}

void cells_begin_ledger(void) {
    for (const struct cell *cell = waiting; cell; cell = cell->next)
        store(cell->file_and_source, cell->number, strchr(cell->file_and_source, '\0') + 1);
}

void record_cell(const char *file, int number, const char *source) {
    if (inside_recorder || cell_count++ >= MOST_CELLS)
        return;
    if (recorder_is_started()) {
        store(file, number, source);
        return;
    }
    size_t length = strnlen(source, LONGEST_SOURCE);
    recorder_lock();
    struct cell *cell = arena_alloc(sizeof *cell + strlen(file) + 1 + length + 1);
    if (cell) {
        *cell = (struct cell){waiting, number};
        memcpy(stpcpy(cell->file_and_source, file) + 1, source, length);
        waiting = cell;
    }
    recorder_unlock();
}
