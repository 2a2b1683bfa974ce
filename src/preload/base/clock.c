#include "preload/base/clock.h"

enum { SET_EVERY_NS = 1000000 };

static uint64_t origin_ns, origin_ticks;

uint64_t clock_read_ns(clockid_t clock) {
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void clock_start(void) {
    origin_ns = clock_read_ns(CLOCK_MONOTONIC);
    origin_ticks = clock_ticks();
}

uint64_t clock_origin_ns(void) {
    return origin_ns;
}

uint64_t clock_exact(void) {
    return clock_read_ns(CLOCK_MONOTONIC) - origin_ns;
}

uint64_t clock_coarse(void) {
    uint64_t ns = clock_read_ns(CLOCK_MONOTONIC_COARSE);
    return ns > origin_ns ? ns - origin_ns : 0;
}

COLD uint64_t clock_set(struct thread_clock *clock) {
    clock->set_at_ns = clock_exact();
    clock->set_at_ticks = clock_ticks();
    clock->good_for_ticks = 0;
    if (clock->set_at_ns >= SET_EVERY_NS && clock->set_at_ticks > origin_ticks) {
        /* In integers, because floating point would raise the program's "inexact" flag. */
        unsigned __int128 scaled_ns = (unsigned __int128)clock->set_at_ns << CLOCK_SCALE_BITS;
        clock->scaled_ns_per_tick = (uint64_t)(scaled_ns / (clock->set_at_ticks - origin_ticks));
        if (clock->scaled_ns_per_tick)
            clock->good_for_ticks =
                ((uint64_t)SET_EVERY_NS << CLOCK_SCALE_BITS) / clock->scaled_ns_per_tick;
    }
    return clock->set_at_ns;
}
