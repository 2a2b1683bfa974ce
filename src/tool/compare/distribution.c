/* A reading stands out when it is more than a quarter of the median away from it, and more than six
 * times as far as the typical reading is. Medians, unlike means, aren't moved by the few that we
 * are looking for. */
#include "tool/compare/distribution.h"

#include <stdlib.h>

enum { FEWEST_TO_COMPARE = 3, MEDIAN_PARTS = 4, TYPICAL_DISTANCES = 6 };

static uint64_t distance(uint64_t a, uint64_t b) {
    return a > b ? a - b : b - a;
}

static int farthest_first(const void *left, const void *right, void *centre) {
    const struct reading *a = left, *b = right;
    uint64_t a_distance = distance(a->value, *(uint64_t *)centre);
    uint64_t b_distance = distance(b->value, *(uint64_t *)centre);
    if (a_distance != b_distance)
        return a_distance > b_distance ? -1 : 1;
    return (a->member > b->member) - (a->member < b->member);
}

struct distribution distribution_of(struct report *storage, struct reading *readings,
                                    size_t count) {
    struct distribution result = {0};
    if (!count)
        return result;
    uint64_t zero = 0;
    qsort_r(readings, count, sizeof *readings, farthest_first, &zero);
    uint64_t upper = readings[(count - 1) / 2].value, lower = readings[count / 2].value;
    uint64_t median = lower + (upper - lower) / 2;
    result.spread = (struct spread){readings[count - 1].value, median, readings[0].value};
    if (count < FEWEST_TO_COMPARE || result.spread.min == result.spread.max)
        return result;

    qsort_r(readings, count, sizeof *readings, farthest_first, &median);
    uint64_t typical = distance(readings[count / 2].value, median);
    for (size_t i = 0; i < count; i++) {
        uint64_t away = distance(readings[i].value, median);
        if (away <= median / MEDIAN_PARTS || (double)away <= (double)typical * TYPICAL_DISTANCES)
            break;
        result.outliers = report_grow(storage, result.outliers, i, sizeof *result.outliers);
        result.outliers[result.outlier_count++] = readings[i];
    }
    return result;
}
