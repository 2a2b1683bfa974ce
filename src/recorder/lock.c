#include "recorder/lock.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* A holder is usually done in well under a microsecond, and sleeping costs several. */
enum { SPINS = 200 };

THREAD_LOCAL unsigned inside_recorder;
struct lock fork_guard;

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

void lock_wait(struct lock *lock) {
    for (int i = 0; i < SPINS; i++) {
        uint32_t expected = LOCK_FREE;
        if (atomic_load_explicit(&lock->state, memory_order_relaxed) == LOCK_FREE &&
            atomic_compare_exchange_weak(&lock->state, &expected, LOCK_HELD))
            return;
        relax();
    }
    while (atomic_exchange(&lock->state, LOCK_AWAITED) != LOCK_FREE)
        futex_wait(&lock->state, LOCK_AWAITED, 0);
}
