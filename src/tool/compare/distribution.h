/* The spread of one figure over processes, and those that stand out. */
#pragma once

#include "tool/model/model.h"

struct reading {
    unsigned member;
    uint64_t value;
};

struct distribution {
    struct spread spread;
    struct reading *outliers; /* the farthest from the median first */
    size_t outlier_count;
};

/* Reorders `readings`. The outliers live in `storage`. */
struct distribution distribution_of(struct report *storage, struct reading *readings, size_t count);
