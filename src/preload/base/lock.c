#include "preload/base/lock.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* A holder is usually done in well under a microsecond, and sleeping costs several. */
enum { SPINS = 200 };

THREAD_LOCAL unsigned inside_recorder;

void futex_wake(_Atomic uint32_t *word, int waiters) {
    int saved_errno = errno;
    syscall(SYS_futex, word, FUTEX_WAKE, waiters, NULL, NULL, 0);
    errno = saved_errno;
}

void futex_wait(_Atomic uint32_t *word, uint32_t seen, int milliseconds) {
    struct timespec timeout = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    int saved_errno = errno;
    syscall(SYS_futex, word, FUTEX_WAIT, seen, milliseconds ? &timeout : NULL, NULL, 0);
    errno = saved_errno;
}

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    __asm__ volatile("isb");
#endif
}

static bool try_take(struct lock *lock) {
    return !atomic_load_explicit(&lock->is_held, memory_order_relaxed) &&
           !atomic_exchange_explicit(&lock->is_held, true, memory_order_acquire);
}

OUT_OF_LINE void lock_wait(struct lock *lock) {
    for (int i = 0; i < SPINS; i++) {
        if (try_take(lock))
            return;
        relax();
    }
    /* Whoever wakes a sleeper clears the flag, so the one that is woken sets it for the others. */
    for (;;) {
        atomic_store(&lock->has_sleepers, true);
        if (try_take(lock))
            return;
        futex_wait(&lock->is_held, true, 1);
    }
}

OUT_OF_LINE void lock_wake(struct lock *lock) {
    atomic_store(&lock->has_sleepers, false);
    futex_wake(&lock->is_held, 1);
}
