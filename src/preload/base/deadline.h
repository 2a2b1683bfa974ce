/* A limit on the time of a piece of work, cheap enough to ask at each of its steps. */
#pragma once

#include "preload/base/clock.h"

#include <stdbool.h>

enum { DEADLINE_STEPS_PER_READING = 128 };

struct deadline {
    uint64_t ns; /* by clock_exact */
    uint32_t steps;
    bool has_passed;
};

static inline bool deadline_has_passed(struct deadline *deadline) {
    if (UNLIKELY(++deadline->steps % DEADLINE_STEPS_PER_READING == 0))
        deadline->has_passed = clock_exact() >= deadline->ns;
    return deadline->has_passed;
}
