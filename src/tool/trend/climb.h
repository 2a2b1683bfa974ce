/* Whether a sampled figure rises. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The figure over one stretch. `length` is on whichever clock suits it. */
struct level {
    double length, low, high;
};

struct climb {
    double swing;       /* its deepest fall */
    double later_gain;  /* how far `top` is above the floor of the later half */
    size_t later_start; /* the first level of that half */
};

/* `levels` end where the figure reached `top`. */
struct climb climb_of(const struct level *levels, size_t count, double top);

/* Whether the gain is more than the figure's own ups and downs explain. */
bool climb_is_rise(struct climb climb);

/* Whether a rise from `first` to `last` still counts as going on at `now`. */
bool rise_is_recent(double first, double last, double now);
