#include "tool/trend/floor.h"

#include "shared/pile.h"
#include "tool/model/history.h"
#include "tool/model/sites.h"

#include <sys/param.h>

bool keeps_rising(const uint64_t floors[SLICES + 1]) {
    for (size_t i = 2; i <= SLICES; i++)
        if (floors[i] <= floors[i - 2])
            return false;
    return 2 * (floors[SLICES] - floors[SLICES / 2]) >= floors[SLICES / 2] - floors[0];
}

static uint64_t floor_of(const struct bucket *bucket, enum measure measure) {
    if (measure == BYTES_WHILE_ANY && !bucket->min_bytes)
        return bucket->max_bytes ? bucket->max_bytes : UINT64_MAX;
    return measure == COUNT ? bucket->min_count : bucket->min_bytes;
}

/* How far the floor rose over the last `events` of a history, if it kept rising; or 0. */
static uint64_t gain_over(struct history row, enum measure measure, uint64_t events) {
    uint64_t floors[SLICES + 1], lowest = UINT64_MAX, passed = 0;
    for (size_t slice = SLICES + 1; slice-- > 0;) {
        while (row.count && passed * (SLICES + 1) < events * (SLICES + 1 - slice)) {
            const struct bucket *bucket = &row.buckets[--row.count];
            lowest = MIN(lowest, floor_of(bucket, measure));
            passed += bucket->events;
        }
        floors[slice] = lowest;
    }
    return events >= (uint64_t)SLICES * 2 && keeps_rising(floors) ? floors[SLICES] - floors[0] : 0;
}

uint64_t gain_of_floor(struct history row, enum measure measure) {
    uint64_t events = 0, rising = 0, lowest = UINT64_MAX;
    for (size_t i = row.count; i-- > 0;) {
        events += row.buckets[i].events;
        rising = floor_of(&row.buckets[i], measure) < lowest ? events : rising;
        lowest = MIN(lowest, floor_of(&row.buckets[i], measure));
    }
    uint64_t gain = gain_over(row, measure, MAX(rising, events / 2));
    return gain ? gain : gain_over(row, measure, events / 2);
}

bool floor_of_bytes_rises(struct report *report, const struct history *history) {
    struct history row = history_in_one_row(report, history);
    uint64_t top = history_greatest(&row).bytes;
    while (row.count && row.buckets[row.count - 1].max_bytes < top)
        row.count--;
    return gain_of_floor(row, BYTES) > top / 4;
}

/* The most that was live before the last of so many equal parts of its events. */
static struct amount top_before(struct history row, unsigned parts) {
    for (uint64_t events = history_events(row), passed = 0; row.count && parts * passed < events;)
        passed += row.buckets[--row.count].events;
    return history_greatest(&row);
}

bool has_new_top(struct history row, struct amount now) {
    uint64_t half = weight_of(top_before(row, 2)), quarter = weight_of(top_before(row, 4));
    uint64_t top = weight_of(history_greatest(&row)), high = 0, fall = 0;
    for (const struct bucket *bucket = row.buckets; bucket < row.buckets + row.count; bucket++) {
        high = MAX(high, bucket->min_bytes + bucket->min_count);
        fall = MAX(fall, high - bucket->min_bytes - bucket->min_count);
    }
    uint64_t least = MAX(2 * weight_of(now) / now.count, fall);
    struct amount third = top_before(row, 3);
    return (half + least <= quarter && quarter + least <= top) ||
           now.count > third.count + third.count / SLICES ||
           now.bytes > third.bytes + third.bytes / SLICES;
}

/* How often the count rose from near `floor` by a third of the way to `top`. */
static unsigned count_piles(struct history row, uint64_t floor, uint64_t top) {
    uint64_t high = MAX((2 * floor + top) / 3, floor + PILE_LEAST), low = (floor + high) / 2;
    unsigned piles = 0;
    bool is_high = false;
    for (const struct bucket *bucket = row.buckets; bucket < row.buckets + row.count; bucket++) {
        bool ends_low = bucket->last_count <= low;
        piles += bucket->max_count >= high && (!is_high || (bucket->min_count <= low && !ends_low));
        is_high = (is_high || bucket->max_count >= high) && !ends_low;
    }
    return piles;
}

enum precedent precedent_of(struct history row, const struct lives *lives, struct amount now,
                            uint64_t span) {
    struct history before = history_between(row, 0, lives->items->time);
    struct history since = history_between(row, lives->items->time, lives->last);
    struct amount earlier = history_greatest(&before);
    uint64_t top = MAX(history_greatest(&since).count, lives->count);
    if (lives->items->born < lives->first_work + lives->longest_replaced ||
        count_piles(before, history_least(since).count, now.count) != 1)
        return IS_USUAL;
    if (earlier.count * span > 2 * top * lives->longest_replaced ||
        now.bytes / SLICES > earlier.bytes)
        return FOLLOWS_A_BURST;
    uint64_t larger = MAX(now.count, earlier.count);
    return MIN(now.count, earlier.count) + larger / SLICES < larger ? FOLLOWS_ITS_LIKE : IS_USUAL;
}
