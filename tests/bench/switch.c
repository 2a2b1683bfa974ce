/* Turns the recorder off and on again inside one process, for the benchmarks alone. `bias` is where
 * the library was loaded, and the others are the addresses of three of its variables in its file.
 */
#include "shared/ledger.h"
#include "shared/options.h"

#include <stdint.h>

void switch_recording(uintptr_t bias, uintptr_t started, uintptr_t options, bool is_on) {
    static uint32_t generation;
    uint32_t *word = *(uint32_t **)(bias + started);
    generation = *word ? *word : generation;
    *word = is_on ? generation : 0;
    ((struct options *)(bias + options))->pools = is_on;
}

/* Launches go unread until the next block is watched. Returns whether they were being read. */
bool stop_reading(uintptr_t bias, uintptr_t ledger) {
    return atomic_exchange(&(*(struct ledger_header **)(bias + ledger))->reads_until, 0);
}
