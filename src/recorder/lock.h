/* The library's locks. They are not pthread mutexes, so that a forked child can reset them and
 * other tools' interceptors never see them. Nothing here changes errno. */
#pragma once

#include "recorder/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct lock {
    _Atomic uint32_t state;
};

enum { LOCK_FREE, LOCK_HELD, LOCK_AWAITED };

/* Above 0 while this thread is inside the recorder. A signal handler that calls the GPU, or exit,
 * finds it so, and must not come in again. */
extern THREAD_LOCAL unsigned inside_recorder;

/* Held by fork, and by whatever a child must not inherit half done: the loader's list lock, which
 * glibc does not reset, and the descriptor that carries the ledger's flock. */
extern struct lock fork_guard;

void lock_wait(struct lock *lock);
void futex_wake(_Atomic uint32_t *word, int waiters);

/* Returns when `word` is not `seen`, after `milliseconds` (never, if that is 0), or for no reason.
 */
void futex_wait(_Atomic uint32_t *word, uint32_t seen, int milliseconds);

static inline void lock_take(struct lock *lock) {
    uint32_t expected = LOCK_FREE;
    inside_recorder++;
    atomic_signal_fence(memory_order_seq_cst);
    if (UNLIKELY(!atomic_compare_exchange_strong_explicit(
            &lock->state, &expected, LOCK_HELD, memory_order_acquire, memory_order_relaxed)))
        lock_wait(lock);
}

static inline void lock_drop(struct lock *lock) {
    if (UNLIKELY(atomic_exchange_explicit(&lock->state, LOCK_FREE, memory_order_release) ==
                 LOCK_AWAITED))
        futex_wake(&lock->state, 1);
    atomic_signal_fence(memory_order_seq_cst);
    inside_recorder--;
}

static inline void lock_reset(struct lock *lock) {
    atomic_store(&lock->state, LOCK_FREE);
}
