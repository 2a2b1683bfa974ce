/* The gate: whether a finished program passes the check. */
#pragma once

#include "tool/check/suppressions.h"

struct gate_result {
    enum fail_on check;
    bool passed;
    const char *broken_rule;  /* the first problem of the suppressions, or NULL */
    const struct site *worst; /* of those that fail, or NULL */
    size_t site_count;
    uint64_t exceeded_peak; /* the limit, if the peak in use is above it; or 0 */
};

/* For a classified report, to which `suppressions` (or NULL) have been applied. A report that could
 * not see everything fails, and so do broken suppressions. */
struct gate_result gate_check(const struct report *report, const struct options *options,
                              const struct suppressions *suppressions);
