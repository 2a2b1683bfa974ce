#include "preload/base/fork_guard.h"

#include "preload/base/lock.h"

/* Those inside may be waiting for a lock that the forking thread holds, so it gives up in the end.
 */
enum { FORKING = 1 << 30, LONGEST_WAIT_MS = 1000 };

static _Atomic uint32_t inside; /* how many are, or FORKING */
static THREAD_LOCAL bool is_forking;

void fork_guard_enter(void) {
    inside_recorder++;
    /* Another library's fork handler may call us. */
    for (uint32_t seen = 0;
         !is_forking && !atomic_compare_exchange_weak(&inside, &seen, seen + 1);) {
        if (seen == FORKING) {
            futex_wait(&inside, FORKING, 1);
            seen = 0;
        }
    }
}

void fork_guard_leave(void) {
    if (!is_forking)
        atomic_fetch_sub(&inside, 1);
    inside_recorder--;
}

void fork_guard_before_fork(void) {
    for (int waited = 0; !inside_recorder && !is_forking && waited < LONGEST_WAIT_MS; waited++) {
        uint32_t seen = 0;
        is_forking = atomic_compare_exchange_strong(&inside, &seen, FORKING);
        if (!is_forking)
            futex_wait(&inside, seen, 1);
    }
}

void fork_guard_after_fork_in_parent(void) {
    if (is_forking)
        atomic_store(&inside, 0);
    is_forking = false;
}

void fork_guard_after_fork_in_child(void) {
    if (!inside_recorder)
        atomic_store(&inside, 0);
    is_forking = false;
}
