#include "tool/watch/holders.h"

#include "tool/base/clock.h"

#define GIL_PATIENCE (800 * MILLISECOND)
#define WALK_PATIENCE (5 * SECOND)

void holders_ask(struct ledger_control *control, uint64_t since_serial) {
    if (!control->has_walker)
        return;
    control->walked_since_serial = 0;
    control->walk_since_serial = since_serial;
    word_raise_and_wake(&control->walk.asked);
    uint32_t asked = control->walk.asked;
    int64_t start = now_ns();
    for (uint32_t seen = 0;
         (int32_t)(asked - (seen = control->walk.answered)) > 0 &&
         now_ns() - start < (since_serial || control->is_walking ? WALK_PATIENCE : GIL_PATIENCE);)
        word_wait(&control->walk.answered, seen, GIL_PATIENCE / 10);
    control->walk_since_serial = 0;
}
