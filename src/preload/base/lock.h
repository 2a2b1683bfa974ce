/* The library's locks. They are not pthread mutexes, so that a forked child can reset them and
 * other tools' interceptors never see them. Nothing here changes errno. */
#pragma once

#include "preload/base/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct lock {
    _Atomic uint32_t is_held;
    _Atomic uint32_t has_sleepers;
};

/* Above 0 while this thread is inside the recorder. A signal handler that calls the GPU, or exit,
 * finds it so, and must not come in again. */
extern THREAD_LOCAL unsigned inside_recorder;

void lock_wait(struct lock *lock);
void lock_wake(struct lock *lock);
void futex_wake(_Atomic uint32_t *word, int waiters);

/* Returns when `word` is not `seen`, after `milliseconds` (never, if that is 0), or for no reason.
 */
void futex_wait(_Atomic uint32_t *word, uint32_t seen, int milliseconds);

static inline void lock_take(struct lock *lock) {
    inside_recorder++;
    atomic_signal_fence(memory_order_seq_cst);
    if (UNLIKELY(atomic_exchange_explicit(&lock->is_held, true, memory_order_acquire)))
        lock_wait(lock);
}

/* A plain store halves the lock's cost. Once in a long while it misses a thread that is just going
 * to sleep, so a sleeper never waits for more than a millisecond. */
static inline void lock_drop(struct lock *lock) {
    atomic_store_explicit(&lock->is_held, false, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
    if (UNLIKELY(atomic_load_explicit(&lock->has_sleepers, memory_order_relaxed)))
        lock_wake(lock);
    inside_recorder--;
}

static inline void lock_reset(struct lock *lock) {
    atomic_store(&lock->is_held, false);
    atomic_store(&lock->has_sleepers, false);
}
