#include "tool/trend/workload.h"

#include "tool/trend/floor.h"

#include <math.h>
#include <stdlib.h>

/* The timers and pollers of a waiting process use less than this share of one core. */
static const double IDLE_SHARE = 0.003;
/* A program that uses this share of a core is fully busy: it may wait for a GPU for the rest. */
static const double BUSY_SHARE = 0.1;

/* The CPU time that a program may spend on exiting, or the kernel on taking it apart, and that is
 * no sign of work. An interpreter that exits takes apart what it built at the start, so it gets a
 * share of that time too. */
static const double EXIT_SECONDS = 0.02, GPU_EXIT_SECONDS = 0.15;
static const double INTERPRETER_EXIT_SHARE = 0.4, INTERPRETER_EXIT_MAX_SECONDS = 2;
/* On a loaded machine exiting takes longer than its CPU time, up to this many times. */
static const double EXIT_SLOWDOWN = 4;
static const double RELEASE_SECONDS = 2e-6;

bool is_idle(double cpu_seconds, double seconds) {
    return cpu_seconds < IDLE_SHARE * seconds;
}

double bucket_creations(const struct bucket *bucket, const struct bucket *before) {
    double change = (double)bucket->last_count - (before ? (double)before->last_count : 0);
    return fmin(fmax(((double)bucket->events + change) / 2, 0), (double)bucket->events);
}

static void add_point(struct report *report, struct tally *tally, double time, double value) {
    tally->points = report_grow(report, tally->points, tally->count, sizeof *tally->points);
    tally->points[tally->count++] = (struct tally_point){time, value};
}

static size_t points_up_to(const struct tally *tally, double time) {
    size_t low = 0;
    size_t high = tally->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (tally->points[middle].time <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t tally_points_between(const struct tally *tally, double from, double to) {
    return to > from ? points_up_to(tally, to) - points_up_to(tally, from) : 0;
}

double tally_at(const struct tally *tally, double time) {
    size_t next = points_up_to(tally, time);
    return next ? tally->points[next - 1].value : 0;
}

static double slope_before(const struct tally *tally, size_t index) {
    const struct tally_point *point = &tally->points[index];
    return (point->value - point[-1].value) / (point->time - point[-1].time);
}

double tally_interpolated(const struct tally *tally, double time) {
    size_t next = points_up_to(tally, time);
    if (next == 0 || next == tally->count)
        return tally_at(tally, time);
    const struct tally_point *before = &tally->points[next - 1];
    return before->value + slope_before(tally, next) * (time - before->time);
}

double tally_time_of(const struct tally *tally, double value) {
    size_t low = 0;
    size_t high = tally->count;
    while (low + 1 < high) {
        size_t middle = low + (high - low - 1) / 2;
        if (tally->points[middle].value < value)
            low = middle + 1;
        else
            high = middle + 1;
    }
    return tally->count ? tally->points[low].time : 0;
}

double tally_gain_after(const struct tally *tally, double from, double to) {
    if (to <= from)
        return 0;
    size_t next = points_up_to(tally, from);
    if (next == 0 || next + 1 >= tally->count || tally->points[next].time >= to)
        return tally_interpolated(tally, to) - tally_interpolated(tally, from);
    const struct tally_point *point = &tally->points[next];
    double rest = slope_before(tally, next + 1) * (point->time - from);
    return fmin(rest, point->value - point[-1].value) + tally_interpolated(tally, to) -
           point->value;
}

static void add_creations(struct report *report, struct tally *tally,
                          const struct history *history) {
    size_t count_before = tally->count;
    double total = 0;
    for (size_t i = 0; i < history->count; i++) {
        const struct bucket *bucket = &history->buckets[i];
        double creations = bucket_creations(bucket, i ? bucket - 1 : NULL);
        if (creations > 0 && isfinite(bucket->first))
            add_point(report, tally, bucket->first, creations);
        total += creations;
    }
    if (total < LOOP_CREATIONS)
        tally->count = count_before;
}

static int by_time(const void *left, const void *right) {
    double a = ((const struct tally_point *)left)->time;
    double b = ((const struct tally_point *)right)->time;
    return (a > b) - (a < b);
}

static void sort_by_time(struct tally *tally) {
    if (tally->count)
        qsort(tally->points, tally->count, sizeof *tally->points, by_time);
}

static void accumulate(struct tally *tally) {
    sort_by_time(tally);
    for (size_t i = 1; i < tally->count; i++)
        tally->points[i].value += tally->points[i - 1].value;
}

struct tally tally_of_creations(struct report *report, const struct history *history) {
    struct tally tally = {0};
    add_creations(report, &tally, history);
    accumulate(&tally);
    return tally;
}

/* A run of releases may take its time in the driver twice over, and a little for each besides. */
static void add_teardown(struct report *report, struct tally *tally, const struct site *site) {
    struct series series = {.buckets = site->history.buckets, .count = site->history.count};
    double events = series_events(&series, 0, series.count);
    series_cut_teardown(&series);
    double each = 2 * site->call_seconds / fmax(events, 1) + RELEASE_SECONDS;
    if (series.torn_down.count && isfinite(series.teardown_end + each))
        add_point(report, tally, series.teardown_end, each * (double)series.torn_down.count);
}

static void add_loop(struct report *report, struct workload *workload, const struct site *site) {
    struct series series = {.buckets = site->history.buckets, .count = site->history.count};
    series_cut_teardown(&series);
    double creations = series_creations(&series, 0, series.count);
    if (creations < LOOP_CREATIONS || !isfinite(series.buckets->first))
        return;
    double first = series.buckets->first;
    double last = series.buckets[series.count - 1].last;
    add_point(report, &workload->loops, first, last);
    if (series_events(&series, 0, series.count) - creations >= creations / 2)
        add_point(report, &workload->temporaries, first, last);
}

static void keep_highest(struct tally *tally) {
    sort_by_time(tally);
    for (size_t i = 1; i < tally->count; i++)
        tally->points[i].value = fmax(tally->points[i].value, tally->points[i - 1].value);
}

static void add_samples(struct report *report, struct workload *workload) {
    struct tally_point last = {0, 0};
    double effort = 0;
    add_point(report, &workload->cpu, 0, 0);
    add_point(report, &workload->effort, 0, 0);
    for (size_t i = 0; i < report->footprint.sample_count; i++) {
        const struct sample *sample = &report->footprint.samples[i];
        double seconds = sample->time - last.time;
        double cpu = fmax(sample->cpu_seconds - last.value, 0);
        if (!(seconds > 0 && sample->cpu_seconds >= 0 && isfinite(seconds + cpu)))
            continue;
        effort += is_idle(cpu, seconds) ? 0 : fmin(seconds, cpu / BUSY_SHARE);
        last = (struct tally_point){sample->time, last.value + cpu};
        add_point(report, &workload->cpu, last.time, last.value);
        add_point(report, &workload->effort, last.time, effort);
    }
}

static bool is_interpreted(const struct site *site) {
    for (size_t i = 0; i < site->stack.count; i++)
        if (site->stack.frames[i].language != LANGUAGE_NATIVE)
            return true;
    return false;
}

static double exit_allowance(const struct report *report, const struct workload *workload,
                             bool is_slow_to_exit) {
    bool uses_gpu = is_slow_to_exit;
    for (size_t i = 0; i < report->device_count; i++)
        uses_gpu |= !report->devices[i].shares_host_memory;
    double allowance = uses_gpu ? GPU_EXIT_SECONDS : EXIT_SECONDS;
    if (!workload->is_interpreted)
        return allowance;
    if (report->reason == REASON_ABRUPT)
        return allowance + EXIT_SECONDS;

    double first_event = report->time;
    for (size_t i = 0; i < report->site_count; i++)
        if (report->sites[i].history.count)
            first_event = fmin(first_event, report->sites[i].history.buckets[0].first);
    double start_up = tally_interpolated(&workload->cpu, first_event);
    return allowance + fmin(INTERPRETER_EXIT_SHARE * start_up, INTERPRETER_EXIT_MAX_SECONDS);
}

/* Goes back from `end` until `allowance` seconds of CPU time are spent. */
static double start_of_exit(const struct tally *cpu, double end, double allowance) {
    double earliest = end - EXIT_SLOWDOWN * allowance;
    size_t next = points_up_to(cpu, end);
    while (next-- > 1) {
        const struct tally_point *point = &cpu->points[next];
        double spent = point->value - point[-1].value;
        if (spent > allowance)
            return fmax(earliest, point->time - allowance / slope_before(cpu, next));
        if (point[-1].time <= earliest)
            return point[-1].time;
        allowance -= spent;
    }
    return earliest;
}

/* When the last OpenCL queue and CUDA context went: no device can work after that. */
static double end_of_devices(const struct report *report) {
    double end = -INFINITY;
    for (enum gpu_api api = 0; api < API_COUNT; api++) {
        bool is_used = false;
        double api_end = -INFINITY;
        for (size_t i = 0; i < report->site_count; i++) {
            const struct site *site = &report->sites[i];
            is_used |= site->gpu_api == api;
            if (site->gpu_api != api || site->kind != api_traits[api].work_needs ||
                !site->history.count)
                continue;
            const struct bucket *last = &site->history.buckets[site->history.count - 1];
            api_end = fmax(api_end, last->last_count ? INFINITY : last->last);
        }
        if (is_used && !isfinite(api_end))
            return INFINITY;
        end = fmax(end, api_end);
    }
    return end;
}

const struct workload *workload_of(struct report *report) {
    struct workload *workload = report_alloc(report, 1, sizeof *workload);
    bool is_slow_to_exit = false;
    add_samples(report, workload);
    for (size_t i = 0; i < report->site_count; i++) {
        const struct site *site = &report->sites[i];
        add_creations(report, &workload->creations, &site->history);
        add_teardown(report, &workload->teardown, site);
        add_loop(report, workload, site);
        is_slow_to_exit |= api_traits[site->gpu_api].is_slow_to_exit;
        workload->is_interpreted = workload->is_interpreted || is_interpreted(site);
    }
    accumulate(&workload->creations);
    accumulate(&workload->teardown);
    keep_highest(&workload->loops);
    keep_highest(&workload->temporaries);

    double closed = end_of_devices(report);
    workload->end = fmin(closed, report->time);
    bool closed_in_good_time = isfinite(closed) && !is_slow_to_exit && !workload->is_interpreted;
    if (report_has_ended(report) && !closed_in_good_time) {
        double allowance = exit_allowance(report, workload, is_slow_to_exit);
        workload->end = fmin(closed, start_of_exit(&workload->cpu, report->time, allowance));
    }
    return workload;
}
