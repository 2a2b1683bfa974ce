#include "tool/check/gate.h"

struct gate_result gate_check(const struct report *report, const struct options *options,
                              const struct suppressions *suppressions) {
    enum fail_on check = options->fail_on;
    struct text_list problems = suppressions_problems(suppressions);
    struct gate_result result = {.check = check,
                                 .broken_rule = problems.count ? problems.items[0] : NULL};
    for (size_t i = 0; i < report->site_count; i++)
        if (report->sites[i].judged.fails[check] && !result.site_count++)
            result.worst = &report->sites[i];
    if (report->totals.judged.peak_in_use_bytes > options->max_peak)
        result.exceeded_peak = options->max_peak;
    result.passed = !result.broken_rule && !result.exceeded_peak && !result.worst &&
                    !report->judged.is_incomplete;
    return result;
}
