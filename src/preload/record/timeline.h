/* Keeps the ledger's timeline: the large blocks around the peak, and when each was last used.
 *
 * It is open for a stretch of commands after each peak that is much higher than the last, and
 * commands are read for so long. So a steady program pays for it only at its start. */
#pragma once

#include "preload/record/recorder.h"

/* What a tensor is. A count of 0 is unknown. */
struct shape {
    const int64_t *dimensions;
    size_t count;
};

/* These need no lock. */
enum { TIMELINE_LEAST_BYTES = 256 << 10 };
extern _Atomic uint64_t timeline_open_until; /* a command; or 0 */

static inline bool timeline_is_open(void) {
    uint64_t until = atomic_load_explicit(&timeline_open_until, memory_order_relaxed);
    return until && atomic_load_explicit(&ledger->commands, memory_order_relaxed) < until;
}

/* Says more of the block that has this address. `element_type` is as in struct ledger_span. */
void timeline_describe(uint64_t address, struct shape shape, uint8_t element_type, uint64_t layer);

/* Gives it the shape of a view, if that has as many elements. */
void timeline_reshape(uint64_t address, struct shape shape);

/* Fills in the layers that have made blocks, some many times over, and returns their number. */
size_t timeline_list_layers(uint64_t layers[LEDGER_SPANS]);
void timeline_name_layer(uint64_t layer, const char *packed_path);

/* While it is set, the thread's uses do not count here. */
extern THREAD_LOCAL bool timeline_doubts_use;

/* For after a large block has been recorded. */
void timeline_search_if_due(void);

/* For before the lock is taken to note a command's use of blocks. */
void timeline_prepare_use(void);

/* The rest are under the lock. The first is for a record that has just been published, and the
 * next three for one with RECORD_IN_TIMELINE. */
void timeline_note_birth(struct ledger_record *record);
void timeline_note_use(const struct ledger_record *record, bool is_for_good);
void timeline_note_death(struct ledger_record *record);
void timeline_leave_out(struct ledger_record *segment);
void timeline_note_holder(uint64_t address, const struct ledger_note *note);
void timeline_note_failure(void);
void timeline_forget(void);
