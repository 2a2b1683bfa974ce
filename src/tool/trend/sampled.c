/* The verdict for a sampled figure. Unlike a site, such a figure also rises while libraries load
 * and code is compiled, and it jitters. So only a large, even and lasting rise counts. */
#include "tool/trend/trend.h"

#include <math.h>

enum { WINDOWS = 8, MIN_SAMPLES = 5, MAX_LATER_SITES = 4 };

/* A rise is worth a word from this many bytes, and this share of the figure. */
static const double MIN_BYTES = 16 << 20, MIN_SHARE = 0.02;
/* No rise is judged in less time; up to the longer time it must not miss a window. */
static const double MIN_SECONDS = 3, WARM_UP_SECONDS = 60;

/* A rise keeps its pace if it keeps this much of its slope. */
static const double KEPT_SLOPE = 0.7;

/* The timers and pollers of a waiting process use less than this share of one core. */
static const double IDLE_SHARE = 0.003;

struct reading {
    double time, bytes;
};

struct readings {
    struct reading *items;
    size_t count;
};

static bool was_active(const struct sample *before, const struct sample *sample) {
    return sample->events != before->events || sample->cpu_seconds < 0 ||
           sample->cpu_seconds - before->cpu_seconds >= IDLE_SHARE * (sample->time - before->time);
}

/* The figure up to the end of the work: without the idle time, or the teardown, that follows. */
static struct readings readings_of(struct report *report, enum gauge gauge) {
    const struct footprint *footprint = &report->footprint;
    struct reading *items = report_alloc(report, footprint->sample_count, sizeof *items);
    size_t count = 0;
    size_t active = 0;
    const struct sample *before = NULL;
    bool ended = report_has_ended(report);
    for (size_t i = 0; i < footprint->sample_count; i++) {
        const struct sample *sample = &footprint->samples[i];
        if (sample->bytes[gauge] < 0 || !isfinite(sample->time) ||
            (before && sample->time <= before->time))
            continue;
        items[count++] = (struct reading){sample->time, (double)sample->bytes[gauge]};
        bool rose = !before || sample->bytes[gauge] > before->bytes[gauge];
        bool exiting = ended && i + 1 == footprint->sample_count;
        if (rose || (!exiting && was_active(before, sample)))
            active = count;
        before = sample;
    }
    while (ended && active > 1 && items[active - 1].bytes < items[active - 2].bytes &&
           items[active - 1].time > 0.9 * items[count - 1].time)
        active--;
    return (struct readings){items, active};
}

/* The lowest reading in each of equal windows of time. Returns how many windows hold one. */
static size_t floors_of(struct readings readings, struct reading floors[WINDOWS]) {
    double start = readings.items[0].time;
    double length = readings.items[readings.count - 1].time - start;
    size_t count = 0;
    int previous = 0;
    for (size_t i = 0; i < readings.count; i++) {
        struct reading reading = readings.items[i];
        int window = (int)fmin((reading.time - start) / length * WINDOWS, WINDOWS - 1);
        if (!count || window != previous)
            floors[count++] = reading;
        else if (reading.bytes < floors[count - 1].bytes)
            floors[count - 1] = reading;
        previous = window;
    }
    return count;
}

static double slope(struct reading from, struct reading to) {
    return (to.bytes - from.bytes) / (to.time - from.time);
}

/* Whether the floor rises evenly after the first window, which is left to the warm-up. */
static bool keeps_rising(const struct reading *floors, size_t count, size_t misses_allowed) {
    const struct reading *first = &floors[1];
    const struct reading *middle = &floors[count / 2];
    const struct reading *last = &floors[count - 1];
    double gain = last->bytes - first->bytes;
    if (gain < fmax(MIN_BYTES, MIN_SHARE * first->bytes) ||
        slope(*middle, *last) < KEPT_SLOPE * slope(*first, *middle))
        return false;
    size_t misses = 0;
    for (const struct reading *floor = first; floor < last; floor++) {
        double step = floor[1].bytes - floor->bytes;
        if (step < -gain / 10 || step > 0.6 * gain)
            return false;
        misses += step < gain / (double)count / 4;
    }
    return misses <= misses_allowed && last->bytes > last[-2].bytes;
}

static struct readings later_part(struct readings readings) {
    double from = (2 * readings.items[0].time + readings.items[readings.count - 1].time) / 3;
    do {
        readings.items++;
        readings.count--;
    } while (readings.count > 1 && readings.items[0].time < from);
    return readings;
}

static double length_of(struct readings readings) {
    return readings.count ? readings.items[readings.count - 1].time - readings.items[0].time : 0;
}

static struct basis rise(enum ground ground, struct reading from, struct reading to) {
    return (struct basis){
        .ground = ground, .from = from.bytes, .to = to.bytes, .seconds = to.time - from.time};
}

static double deepest_fall(struct readings readings) {
    double top = 0;
    double fall = 0;
    for (size_t i = 0; i < readings.count; i++) {
        top = fmax(top, readings.items[i].bytes);
        fall = fmax(fall, top - readings.items[i].bytes);
    }
    return fall;
}

/* A program that still reaches new sites is still setting up, and loads code as it does. Drops the
 * readings from before nine in ten of its sites, and all its kernels, had appeared, within the time
 * of a warm-up. */
static struct readings after_set_up(const struct report *report, struct readings readings) {
    double start = readings.items[0].time;
    while (readings.count > 1 && readings.items[1].time < start + WARM_UP_SECONDS) {
        size_t later = 0;
        bool is_compiling = false;
        for (size_t i = 0; i < report->site_count; i++) {
            const struct site *site = &report->sites[i];
            bool is_later =
                site->history.count && site->history.buckets[0].first > readings.items[0].time;
            later += is_later;
            is_compiling |= is_later && (site->kind == KIND_KERNEL || site->kind == KIND_MODULE);
        }
        if (!is_compiling && (later <= MAX_LATER_SITES || 10 * later <= report->site_count))
            break;
        readings.items++;
        readings.count--;
    }
    return readings;
}

/* Looks at the whole run, and then at ever shorter ends of it. The rise in an end must last longer
 * than a warm-up, and be neither the last tooth of a saw nor the tail of a rise that dies away. */
static bool find_growth(struct readings whole, struct trend *trend) {
    double shortest = fmax(MIN_SECONDS, fmin(0.4 * length_of(whole), WARM_UP_SECONDS));
    double least_slope = 0;
    double least_gain = 0;
    for (struct readings part = whole; length_of(part) >= shortest; part = later_part(part)) {
        struct reading floors[WINDOWS];
        size_t count = floors_of(part, floors);
        if (count < MIN_SAMPLES)
            return false;
        struct reading last = floors[count - 1];
        if (keeps_rising(floors, count, length_of(part) < WARM_UP_SECONDS ? 0 : 2) &&
            slope(floors[1], last) >= least_slope && last.bytes - floors[1].bytes >= least_gain) {
            trend->verdict = VERDICT_GROWING;
            trend->bytes_per_second = slope(floors[1], last);
            trend->basis = rise(ROSE_EVENLY, floors[1], last);
            return true;
        }
        least_slope = KEPT_SLOPE * slope(floors[2], floors[count - 2]);
        least_gain = 2 * deepest_fall(whole);
    }
    return false;
}

struct trend trend_of_gauge(struct report *report, enum gauge gauge) {
    struct trend trend = {.limit = "", .evidence = "", .basis.ground = RUN_TOO_SHORT};
    struct readings readings = readings_of(report, gauge);
    if (!readings.count)
        trend.basis.ground = NOT_MEASURED;
    if (readings.count < MIN_SAMPLES || length_of(readings) < MIN_SECONDS ||
        find_growth(after_set_up(report, readings), &trend))
        return trend;

    struct reading floors[WINDOWS];
    size_t count = floors_of(readings, floors);
    struct reading last = floors[count - 1];
    double worth = fmax(MIN_BYTES, MIN_SHARE * last.bytes);
    size_t settled = 0;
    while (last.bytes - floors[settled].bytes >= worth)
        settled++;
    struct reading latest = readings.items[readings.count - 1];
    if (latest.bytes - last.bytes >= fmax(worth, 2 * deepest_fall(readings))) {
        trend.basis = rise(ROSE_LATELY, last, latest);
    } else if (!settled) {
        trend.verdict = VERDICT_STEADY;
        trend.basis =
            (struct basis){.ground = ROSE_LITTLE, .to = worth, .seconds = length_of(readings)};
    } else if (settled + 2 < count) {
        trend.verdict = VERDICT_LEVELLED;
        trend.bytes_per_second = slope(floors[0], floors[settled]);
        trend.basis = rise(LEVELLED_OFF, floors[0], floors[settled]);
    } else {
        trend.basis = rise(LIKE_WARM_UP, floors[0], last);
    }
    return trend;
}
