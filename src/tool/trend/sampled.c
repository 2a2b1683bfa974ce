/* The verdict for a sampled figure. Nothing tells what its bytes are used for, and it also rises
 * while libraries load and code is compiled. So only a large, even and lasting rise counts. */
#include "tool/trend/climb.h"
#include "tool/trend/trend.h"

#include <math.h>

static const double LEAST_BYTES = 16 << 20, LEAST_SECONDS = 3;

/* The timers and pollers of a waiting process use less than this share of one core. */
static const double IDLE_SHARE = 0.003;

/* In an even rise the last quarter adds half as much as the later half. In a warm-up it adds less
 * than this share, and a jump is more than this share in one step. */
static const double EVEN_SHARE = 0.4;

struct series {
    struct level *levels;
    size_t count; /* up to its top */
    double start, top_time, work_end;
};

static bool was_active(const struct sample *before, const struct sample *sample) {
    return sample->events != before->events || sample->cpu_seconds < 0 ||
           sample->cpu_seconds - before->cpu_seconds >= IDLE_SHARE * (sample->time - before->time);
}

static struct series series_of(struct report *report, enum gauge gauge) {
    const struct footprint *footprint = &report->footprint;
    struct series series = {
        .levels = report_alloc(report, footprint->sample_count, sizeof(struct level))};
    const struct sample *before = NULL;
    size_t count = 0;
    for (size_t i = 0; i < footprint->sample_count; i++) {
        const struct sample *sample = &footprint->samples[i];
        double bytes = (double)sample->bytes[gauge];
        if (bytes < 0 || !isfinite(sample->time) || (before && sample->time <= before->time))
            continue;
        series.start = before ? series.start : sample->time;
        series.levels[count++] =
            (struct level){before ? sample->time - before->time : 0, bytes, bytes};
        if (!before || bytes > series.levels[series.count - 1].high) {
            series.count = count;
            series.top_time = series.work_end = sample->time;
        } else if (was_active(before, sample)) {
            series.work_end = sample->time;
        }
        before = sample;
    }
    return series;
}

/* The earlier half is left to the warm-up. */
static bool rises_evenly(struct series series, struct climb half, double top) {
    const struct level *later = series.levels + half.later_start;
    size_t count = series.count - half.later_start;
    struct climb quarter = climb_of(later, count, top);
    for (size_t i = 1; i < count; i++)
        if (later[i].high - later[i - 1].high > EVEN_SHARE * half.later_gain)
            return false;
    return climb_is_rise(quarter) && quarter.later_gain >= EVEN_SHARE * half.later_gain;
}

struct trend trend_of_gauge(struct report *report, enum gauge gauge) {
    struct trend trend = {.limit = "", .evidence = "", .basis.ground = NOT_MEASURED};
    struct series series = series_of(report, gauge);
    if (series.count)
        trend.basis.ground = RUN_TOO_SHORT;
    if (series.work_end - series.start < LEAST_SECONDS)
        return trend;
    double top = series.levels[series.count - 1].high;
    struct climb half = climb_of(series.levels, series.count, top);
    trend.basis = (struct basis){.ground = LIKE_WARM_UP,
                                 .from = series.levels->low,
                                 .to = top,
                                 .seconds = series.top_time - series.start};
    if (top - trend.basis.from < LEAST_BYTES) {
        trend.verdict = VERDICT_STEADY;
        trend.basis = (struct basis){
            .ground = ROSE_LITTLE, .to = LEAST_BYTES, .seconds = series.work_end - series.start};
    } else if (!rise_is_recent(series.start, series.top_time, series.work_end) ||
               half.later_gain < LEAST_BYTES / 2) {
        trend.verdict = VERDICT_LEVELLED;
        trend.basis.ground = LEVELLED_OFF;
    } else if (rises_evenly(series, half, top)) {
        double seconds = 0;
        for (size_t i = half.later_start + 1; i < series.count; i++)
            seconds += series.levels[i].length;
        trend.verdict = VERDICT_GROWING;
        trend.basis.ground = ROSE_EVENLY;
        trend.bytes_per_second = (top - series.levels[half.later_start].low) / seconds;
    }
    return trend;
}
