#include "preload/record/replays.h"

#include "preload/base/arena.h"
#include "preload/record/handles.h"
#include "preload/record/watch.h"

enum { CELL_WORDS = 6, FIRST_CELLS = 64 };

/* Each replay is a list of these. The first is for step 0, and has no words. The cells of one step
 * follow each other, and the table of handles has the first of them. */
struct cell {
    uint64_t step;
    uint32_t next, count;
    union {
        uint64_t words[CELL_WORDS];
        struct {
            uint64_t changed_work, due, unread_serial;
            enum unseen_reason reason;
        };
    };
};

static struct cell *cells; /* the first is never used. They move as they grow. */
static uint32_t cell_count, cell_room, free_cells;

static uint64_t key_of(struct key replay, uint64_t step) {
    return replay.handle + step * 0x9e3779b97f4a7c15;
}

static uint32_t cell_of(struct key replay, uint64_t step) {
    const uint32_t *place = handles_find(key_of(replay, step), SCOPE_REPLAY_STEP);
    return place ? *place : 0;
}

static uint32_t take_cell(void) {
    uint32_t index = free_cells;
    if (index) {
        free_cells = cells[index].next;
        return index;
    }
    if (cell_count + 1 >= cell_room) {
        uint32_t room = cell_room ? 2 * cell_room : FIRST_CELLS;
        struct cell *larger = pages_resize(cells, cell_room * sizeof *cells, room * sizeof *cells);
        if (!larger)
            return 0;
        cells = larger;
        cell_room = room;
    }
    return ++cell_count;
}

/* `before` is 0 for a list of its own. Returns 0 without room. */
static uint32_t add_cell(uint32_t before, uint64_t step) {
    uint32_t index = take_cell();
    if (index)
        cells[index] = (struct cell){.step = step, .next = before ? cells[before].next : 0};
    if (index && before)
        cells[before].next = index;
    return index;
}

static uint32_t find_or_add(struct key replay, uint64_t step, uint32_t head) {
    uint32_t index = cell_of(replay, step);
    if (index || !(index = add_cell(head, step)))
        return index;
    uint32_t *place = handles_insert(key_of(replay, step), SCOPE_REPLAY_STEP);
    return place ? *place = index : 0;
}

/* The replay's first cell, now that it is changing. */
static uint32_t changed_head(struct key replay) {
    uint32_t head = find_or_add(replay, 0, 0);
    if (head) {
        cells[head].changed_work = work_clock(ledger);
        cells[head].due = 0;
    }
    return head;
}

/* Returns whether there was room. */
static bool fill_step(uint32_t index, const uint64_t *words, size_t count) {
    while (index) {
        struct cell *cell = &cells[index];
        cell->count = count < CELL_WORDS ? (uint32_t)count : CELL_WORDS;
        memcpy(cell->words, words, cell->count * sizeof *words);
        words += cell->count;
        count -= cell->count;
        bool has_more = cell->next && cells[cell->next].step == cell->step;
        if (!count && !has_more)
            return true;
        index = has_more ? cell->next : add_cell(index, cell->step);
    }
    return false;
}

void replay_set_step(struct key replay, uint64_t step, const uint64_t *words, size_t count) {
    if (!may_record())
        return;
    recorder_lock();
    uint32_t head = changed_head(replay);
    if (!head || !fill_step(find_or_add(replay, step, head), words, count))
        use_escapes_up_to(recorder.serial, UNSEEN_GRAPH);
    recorder_unlock();
}

void replay_set_unread(struct key replay, enum unseen_reason reason) {
    if (!may_record())
        return;
    recorder_lock();
    uint32_t head = changed_head(replay);
    if (head) {
        cells[head].unread_serial = recorder.serial;
        cells[head].reason = reason;
    } else {
        use_escapes_up_to(recorder.serial, reason);
    }
    recorder_unlock();
}

void replay_run(struct key replay) {
    if (!may_record())
        return;
    recorder_lock();
    uint32_t head = cell_of(replay, 0);
    if (head && work_clock(ledger) >= cells[head].due) {
        cells[head].due = use_next_due(cells[head].changed_work);
        use_escapes_up_to(cells[head].unread_serial, cells[head].reason);
        is_in_replay = true;
        for (uint32_t index = cells[head].next; index; index = cells[index].next)
            for (uint32_t i = 0; i < cells[index].count; i++) {
                note_use_at(cells[index].words[i]);
                if (use_may_follow(cells[index].words[i]))
                    followed_look_up((struct key){cells[index].words[i], replay.scope});
            }
        is_in_replay = false;
    }
    recorder_unlock();
}

void replay_clear(struct key replay) {
    if (!may_record())
        return;
    recorder_lock();
    for (uint32_t index = cell_of(replay, 0); index;) {
        uint32_t *place = handles_find(key_of(replay, cells[index].step), SCOPE_REPLAY_STEP);
        uint32_t next = cells[index].next;
        if (place)
            handles_remove(place);
        cells[index].next = free_cells;
        free_cells = index;
        index = next;
    }
    recorder_unlock();
}

void replays_forget(void) {
    cell_count = free_cells = 0;
}
