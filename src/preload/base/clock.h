/* The ledger's time, at the cost of one read of the cycle counter. Each thread sets its clock by
 * CLOCK_MONOTONIC once a millisecond and counts cycles in between, so the error stays below that
 * even where the counter drifts, stops, or differs between cores. */
#pragma once

#include "preload/base/compiler.h"

#include <stdint.h>
#include <time.h>

enum { CLOCK_SCALE_BITS = 24 };

struct thread_clock {
    uint64_t set_at_ticks, set_at_ns;
    uint64_t good_for_ticks;
    uint64_t scaled_ns_per_tick;
};

/* Makes this moment time 0. */
void clock_start(void);
uint64_t clock_origin_ns(void);
uint64_t clock_read_ns(clockid_t clock);

/* Nanoseconds since the origin, without a thread's clock. */
uint64_t clock_exact(void);

/* The same in a tenth of the time, but up to a tick of the kernel's too early. */
uint64_t clock_coarse(void);

uint64_t clock_set(struct thread_clock *clock);

static inline uint64_t clock_ticks(void) {
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#endif
}

static inline uint64_t clock_now(struct thread_clock *clock) {
    uint64_t ticks = clock_ticks() - clock->set_at_ticks;
    if (UNLIKELY(ticks >= clock->good_for_ticks))
        return clock_set(clock);
    return clock->set_at_ns + (ticks * clock->scaled_ns_per_tick >> CLOCK_SCALE_BITS);
}
