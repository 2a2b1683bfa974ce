#include "tool/trend/floor.h"

#include "tool/model/history.h"
#include "tool/trend/workload.h"

#include <math.h>
#include <string.h>

enum {
    MIN_RISES = 4,
    /* With this many windows, a floor that wanders at random falls in at least one. */
    MANY_WINDOWS = 12,
    /* Nor does it climb this many times as far as it has ever fallen. */
    MANY_SWINGS = 4,
};

/* How many standard errors the mean step from window to window must be above zero. */
static const double MIN_T_SCORE = 4;

/* Finest first. A sawtooth shows its floor only in windows that hold a whole tooth. */
static const size_t WINDOW_COUNTS[] = {64, 48, 32, 24, 16, 12, 10, 8, 7, 6, 5};

struct series series_of(struct report *report, const struct history *history) {
    struct history row = history_in_one_row(report, history);
    return (struct series){.buckets = row.buckets, .count = row.count};
}

double series_events(const struct series *series, size_t from, size_t to) {
    double events = 0;
    for (size_t i = from; i < to; i++)
        events += (double)series->buckets[i].events;
    return events;
}

double series_creations(const struct series *series, size_t from, size_t to) {
    double creations = 0;
    for (size_t i = from; i < to; i++)
        creations += bucket_creations(&series->buckets[i], i ? &series->buckets[i - 1] : NULL);
    return creations;
}

void series_cut_teardown(struct series *series) {
    size_t count = series->count;
    while (count && series_creations(series, count - 1, count) < 1)
        count--;
    if (!count)
        return;
    const struct bucket *top = &series->buckets[count - 1];
    const struct bucket *end = &series->buckets[series->count - 1];
    if (end->last_count >= top->max_count)
        return;
    series->torn_down = (struct amount){
        .bytes = top->max_bytes > end->last_bytes ? top->max_bytes - end->last_bytes : 0,
        .count = top->max_count - end->last_count,
    };
    /* The bucket in which creations turn to releases belongs to neither side. */
    bool turns = top->last_count < top->max_count;
    series->teardown_start = turns || top == end ? top->last : top[1].first;
    series->teardown_end = end->last;
    series->count = turns && count > 1 ? count - 1 : count;
}

size_t series_tail_start(const struct series *series, double share) {
    double room = share * series_events(series, 0, series->count);
    size_t from = series->count;
    while (from && (room -= (double)series->buckets[from - 1].events) >= 0)
        from--;
    return from;
}

double series_level(const struct series *series, size_t from, size_t to, enum measure measure) {
    double level = measure == CEILING_OF_BYTES ? 0 : INFINITY;
    for (size_t i = from; i < to; i++) {
        const struct bucket *bucket = &series->buckets[i];
        if (measure == CEILING_OF_BYTES)
            level = fmax(level, (double)bucket->max_bytes);
        else
            level = fmin(
                level, (double)(measure == FLOOR_OF_COUNT ? bucket->min_count : bucket->min_bytes));
    }
    return level;
}

double series_deepest_fall(const struct series *series, enum measure measure) {
    bool counts = measure == FLOOR_OF_COUNT;
    double top = 0;
    double fall = 0;
    for (size_t i = 0; i < series->count; i++) {
        const struct bucket *bucket = &series->buckets[i];
        if (measure == CEILING_OF_BYTES && series_creations(series, i, i + 1) < 1)
            continue;
        fall = fmax(fall, top - series_level(series, i, i + 1, measure));
        top = fmax(top, (double)(counts ? bucket->max_count : bucket->max_bytes));
        if (measure != CEILING_OF_BYTES)
            fall = fmax(fall, top - (double)(counts ? bucket->last_count : bucket->last_bytes));
    }
    return fall;
}

struct windows {
    struct stair *items;
    size_t count;
};

static struct stair window_of(const struct series *series, size_t from, size_t to,
                              enum measure measure, double creations) {
    bool ceiling = measure == CEILING_OF_BYTES;
    return (struct stair){
        .first = series->buckets[from].first,
        .last = series->buckets[to - 1].last,
        .creations = creations,
        .level = series_level(series, from, to, measure),
        .bytes = series_level(series, from, to, ceiling ? measure : FLOOR_OF_BYTES),
        .count = ceiling ? 0 : series_level(series, from, to, FLOOR_OF_COUNT),
    };
}

/* Where nothing is released, both ends of every bucket are exact points of the floor. */
static void cut_at_every_bucket(struct windows *windows, const struct series *series, size_t from,
                                enum measure measure) {
    double creations = 0;
    windows->count = 0;
    for (size_t i = from; i < series->count; i++) {
        const struct bucket *bucket = &series->buckets[i];
        struct stair window = window_of(series, i, i + 1, measure, creations);
        window.last = window.first;
        windows->items[windows->count++] = window;
        creations += (double)bucket->events;
        if (bucket->events > 1)
            windows->items[windows->count++] = (struct stair){
                .first = bucket->last,
                .last = bucket->last,
                .creations = creations - 1,
                .level =
                    (double)(measure == FLOOR_OF_COUNT ? bucket->last_count : bucket->last_bytes),
                .bytes = (double)bucket->last_bytes,
                .count = (double)bucket->last_count,
            };
    }
}

/* Into at most `wanted` windows with about the same number of events. */
static void cut_evenly(struct windows *windows, const struct series *series, size_t from,
                       enum measure measure, size_t wanted) {
    double width = series_events(series, from, series->count) / (double)wanted;
    double events = 0;
    double creations = 0;
    double edge = width;
    windows->count = 0;
    for (size_t i = from; i < series->count; i++) {
        events += (double)series->buckets[i].events;
        bool is_last = i + 1 == series->count;
        if (!is_last && events + (double)series->buckets[i + 1].events / 2 <= edge)
            continue;
        double created = series_creations(series, from, i + 1);
        if (measure != CEILING_OF_BYTES || created >= 1)
            windows->items[windows->count++] = window_of(series, from, i + 1, measure, creations);
        creations += created;
        edge = fmax(edge + width, events + width / 2);
        from = i + 1;
    }
}

static double deepest_fall(const struct windows *windows) {
    double top = 0;
    double fall = 0;
    for (size_t i = 0; i < windows->count; i++) {
        top = fmax(top, windows->items[i].level);
        fall = fmax(fall, top - windows->items[i].level);
    }
    return fall;
}

/* Two tests of the steps from window to window, against a random walk: a sign test for a floor that
 * never falls, and a t-test. `swing` is the most that the site has given back at once. */
static bool is_significant(const struct windows *windows, double swing) {
    size_t rises = 0;
    double sum = 0;
    double squares = 0;
    for (size_t i = 1; i < windows->count; i++) {
        double step = windows->items[i].level - windows->items[i - 1].level;
        rises += step > 0;
        sum += step;
        squares += step * step;
    }
    double fall = deepest_fall(windows);
    if (rises < MIN_RISES || sum <= 2 * fall)
        return false;
    if (fall == 0 && (sum > MANY_SWINGS * swing || windows->count >= MANY_WINDOWS))
        return true;
    double steps = (double)windows->count - 1;
    double variance = fmax(squares - sum * sum / steps, 0) / (steps - 1);
    return sum >= MIN_T_SCORE * sqrt(variance * steps);
}

static struct staircase climb(struct windows *windows, double creations) {
    struct staircase staircase = {.noise = deepest_fall(windows), .stairs = windows->items};
    if (!windows->count)
        return staircase;
    for (size_t i = windows->count - 1; i-- > 0;) {
        struct stair *window = &windows->items[i];
        window->level = fmin(window->level, window[1].level);
        window->bytes = fmin(window->bytes, window[1].bytes);
        window->count = fmin(window->count, window[1].count);
    }
    staircase.base = windows->items[0];
    double level = staircase.base.level;
    for (size_t i = 1; i < windows->count; i++) {
        if (windows->items[i].level <= level)
            continue;
        level = windows->items[i].level;
        staircase.creations_after =
            i + 1 < windows->count ? creations - windows->items[i + 1].creations : 0;
        staircase.stairs[staircase.count++] = windows->items[i];
    }
    return staircase;
}

struct staircase staircase_of(struct report *report, const struct series *series, size_t from,
                              enum measure measure) {
    size_t buckets = series->count - from;
    struct windows windows = {.items = report_alloc(report, 2 * buckets, sizeof(struct stair))};
    double events = series_events(series, from, series->count);
    double creations = series_creations(series, from, series->count);
    double widest = 1;
    for (size_t i = from; i < series->count; i++)
        widest = fmax(widest, (double)series->buckets[i].events);

    bool significant = false;
    if (creations >= events && measure != CEILING_OF_BYTES) {
        cut_at_every_bucket(&windows, series, from, measure);
        significant = is_significant(&windows, 0);
    } else {
        double swing = series_deepest_fall(series, measure);
        size_t most = (size_t)fmin(ceil(events / widest), (double)WINDOW_COUNTS[0]);
        for (size_t i = 0; i < sizeof WINDOW_COUNTS / sizeof *WINDOW_COUNTS && !significant; i++) {
            if (!most || (i && WINDOW_COUNTS[i] >= most))
                continue;
            cut_evenly(&windows, series, from, measure, i ? WINDOW_COUNTS[i] : most);
            significant = is_significant(&windows, swing);
        }
        if (!significant && most)
            cut_evenly(&windows, series, from, measure, most < MANY_WINDOWS ? most : MANY_WINDOWS);
    }
    struct staircase staircase = climb(&windows, creations);
    staircase.is_significant = significant;
    return staircase;
}
