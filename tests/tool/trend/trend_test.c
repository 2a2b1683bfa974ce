/* What the corpus does not cover: gauges, slow drivers, jitter, sums of histories, nonsense. */
#include "tool/model/history.h"
#include "tool/trend/trend.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)

static const double MIB = 1 << 20;
static unsigned short seed[3] = {1, 2, 3};
static int failures;

static void expect(bool holds, const char *condition, int line) {
    if (!holds) {
        fprintf(stderr, "line %d: %s\n", line, condition);
        failures++;
    }
}

static uint64_t below(uint64_t limit) {
    return (uint64_t)nrand48(seed) % limit;
}

/* Each gives MiB above the baseline at a share `x` of the run. */
static double flat(double x) {
    (void)x;
    return 8 * erand48(seed);
}

static double leak(double x) {
    return 400 * x + flat(x);
}

static double leak_after_start_up(double x) {
    return 2000 * fmin(x * 10, 1) + leak(x);
}

static double late_leak(double x) {
    return 2000 * fmax(x - 0.9, 0);
}

static double warm_up(double x) {
    return 900 * (1 - exp(-6 * x));
}

static double two_loads(double x) {
    return 500.0 * (x > 0.3) + 500.0 * (x > 0.9);
}

static double saw(double x) {
    return 500 * fmod(x * 7.9, 1);
}

static double leak_then_flat(double x) {
    return leak(fmin(x, 0.4) * 2);
}

/* The program is busy for `busy_share` of the run, and then idle. It reaches new sites up to
 * `set_up_seconds`. */
static struct trend judge_run(double (*shape)(double), double seconds, double busy_share,
                              double set_up_seconds, enum kind late_kind, int late_sites) {
    enum { SAMPLES = 200 };
    struct sample samples[SAMPLES];
    for (int i = 0; i < SAMPLES; i++) {
        double x = (double)i / (SAMPLES - 1);
        bool keeps_value = x > busy_share;
        samples[i] = (struct sample){x * seconds, fmin(x, busy_share) * seconds, 0, {0}};
        samples[i].bytes[GAUGE_HEAP] =
            keeps_value ? samples[i - 1].bytes[GAUGE_HEAP] : (int64_t)((300 + shape(x)) * MIB);
    }
    struct report *report = report_new();
    report->reason = REASON_SNAPSHOT;
    report->time = seconds;
    report->footprint.samples = samples;
    report->footprint.sample_count = SAMPLES;
    struct bucket first_event = {.first = set_up_seconds};
    for (int i = 0; i < late_sites; i++) {
        struct site *site = report_add_site(report);
        site->kind = late_kind;
        site->history = (struct history){.buckets = &first_event, .count = 1};
    }
    struct trend trend = trend_of_gauge(report, GAUGE_HEAP);
    report_free(report);
    return trend;
}

static struct trend judge_gauge(double (*shape)(double), double seconds, double busy_share) {
    return judge_run(shape, seconds, busy_share, 0, KIND_BUFFER, 10);
}

static void test_gauges(void) {
    static const double LENGTHS[] = {10, 600, 20 * 86400};
    for (size_t i = 0; i < sizeof LENGTHS / sizeof *LENGTHS; i++) {
        double seconds = LENGTHS[i];
        struct trend trend = judge_gauge(leak, seconds, 1);
        EXPECT(trend.verdict == VERDICT_GROWING);
        EXPECT(fabs(trend.bytes_per_second * seconds / MIB - 400) < 20);
        EXPECT(judge_gauge(leak_after_start_up, seconds, 1).verdict == VERDICT_GROWING);
        EXPECT(judge_gauge(leak_then_flat, seconds, 0.4).verdict == VERDICT_GROWING);
        EXPECT(judge_gauge(leak_then_flat, seconds, 1).verdict == VERDICT_LEVELLED);
        EXPECT(judge_gauge(flat, seconds, 1).verdict == VERDICT_STEADY);
        EXPECT(judge_gauge(warm_up, seconds, 1).verdict == VERDICT_LEVELLED);
        EXPECT(judge_gauge(two_loads, seconds, 1).verdict != VERDICT_GROWING);
        EXPECT(judge_gauge(saw, seconds, 1).verdict != VERDICT_GROWING);
    }
    EXPECT(judge_gauge(late_leak, 86400, 1).verdict == VERDICT_GROWING);
    EXPECT(judge_gauge(late_leak, 20, 1).verdict == VERDICT_UNDECIDED);
    EXPECT(judge_run(leak, 12, 1, 10, KIND_BUFFER, 10).verdict == VERDICT_UNDECIDED);
    EXPECT(judge_run(leak, 20, 1, 10, KIND_BUFFER, 10).verdict == VERDICT_GROWING);
    /* The heap rises while a compiler runs, up to the first kernel. */
    EXPECT(judge_run(leak, 12, 1, 11, KIND_KERNEL, 1).verdict == VERDICT_UNDECIDED);
    EXPECT(judge_run(leak, 12, 1, 11, KIND_BUFFER, 1).verdict == VERDICT_GROWING);
    EXPECT(judge_gauge(leak, 2, 1).verdict == VERDICT_UNDECIDED);
}

/* Deals random events out to parts, and compares the merged history with the true sum. */
static void test_merge(void) {
    enum { PARTS = 7, MOST_EVENTS = 500 };
    struct report *report = report_new();
    struct history parts[PARTS] = {0};
    uint64_t held[PARTS] = {0};
    uint64_t sums[MOST_EVENTS];
    uint64_t events = 1 + below(MOST_EVENTS);
    uint64_t sum = 0;
    for (uint64_t time = 0; time < events; time++) {
        size_t index = below(PARTS);
        uint64_t change = held[index] && below(2) ? UINT64_MAX : 1;
        uint64_t count = held[index] += change;
        sums[time] = sum += change;
        struct history *part = &parts[index];
        part->buckets = report_grow(report, part->buckets, part->count, sizeof(struct bucket));
        part->buckets[part->count++] = (struct bucket){
            (double)time, (double)time, 1, 8 * count, 8 * count, 8 * count, count, count, count};
    }
    struct history merged = history_merge(report, parts, PARTS);
    uint64_t time = 0;
    for (const struct bucket *bucket = merged.buckets; bucket < merged.buckets + merged.count;
         bucket++) {
        uint64_t least = UINT64_MAX;
        uint64_t most = 0;
        uint64_t last = 0;
        EXPECT(bucket->first == (double)time);
        for (uint64_t i = 0; i < bucket->events && time < events; i++, time++) {
            last = sums[time];
            least = last < least ? last : least;
            most = last > most ? last : most;
        }
        EXPECT(bucket->min_count == least && bucket->max_count == most);
        EXPECT(bucket->last_bytes == 8 * last);
    }
    EXPECT(time == events && merged.count <= 64);
    report_free(report);
}

/* Makes 30 objects, with `between` seconds of work after each, and then releases them all. */
static bool is_freed_at_shutdown(double to_create, double between, double to_release) {
    enum { OBJECTS = 30 };
    struct bucket buckets[2 * OBJECTS];
    struct report *report = report_new();
    for (uint64_t i = 0; i < 2 * OBJECTS; i++) {
        uint64_t n = i < OBJECTS ? i + 1 : 2 * OBJECTS - i - 1;
        buckets[i] = (struct bucket){report->time, report->time, 1, n, n, n, n, n, n};
        report->time += i + 1 < OBJECTS ? to_create + between : to_release;
    }
    struct site *site = report_add_site(report);
    site->history = (struct history){.buckets = buckets, .count = 2 * OBJECTS};
    site->call_seconds = OBJECTS * (to_create + to_release);
    report->reason = REASON_EXIT;
    struct amount released;
    bool answer = trend_freed_at_shutdown(report, workload_of(report), site, &released);
    report_free(report);
    return answer;
}

static void test_slow_drivers(void) {
    EXPECT(!is_freed_at_shutdown(0.004, 0, 0));
    EXPECT(!is_freed_at_shutdown(0.001, 0, 0.003));
    EXPECT(is_freed_at_shutdown(0.0001, 0.002, 0.002));
}

/* Makes 60 objects that stay, and exits. `gap` gives the seconds after each. */
static enum verdict verdict_of_loop(double (*gap)(uint64_t made)) {
    enum { OBJECTS = 60 };
    struct bucket buckets[OBJECTS];
    struct report *report = report_new();
    for (uint64_t n = 1; n <= OBJECTS; n++) {
        buckets[n - 1] = (struct bucket){report->time, report->time, 1, n, n, n, n, n, n};
        report->time += gap(n);
    }
    struct site *site = report_add_site(report);
    site->history = (struct history){.buckets = buckets, .count = OBJECTS};
    report->reason = REASON_EXIT;
    enum verdict verdict = trend_of_site(report, workload_of(report), site).verdict;
    report_free(report);
    return verdict;
}

static double with_jitter(uint64_t made) {
    return made == 50 ? 3e-3 : made % 9 ? 1e-6 : 1e-4;
}

static double with_ever_more_hits(uint64_t made) {
    return 1e-6 * exp((double)made / 9);
}

static void test_tight_loops(void) {
    EXPECT(verdict_of_loop(with_jitter) == VERDICT_GROWING);
    EXPECT(verdict_of_loop(with_ever_more_hits) == VERDICT_UNDECIDED);
}

static uint64_t wild_figure(void) {
    return below(4) ? below(20) : UINT64_MAX >> below(64);
}

static double wild_time(void) {
    return below(20) ? (double)below(10) : ldexp(1, (int)below(120) - 60);
}

static struct bucket *wild_buckets(struct report *report, size_t count) {
    struct bucket *buckets = report_alloc(report, count, sizeof *buckets);
    for (size_t i = 0; i < count; i++) {
        uint64_t level = below(8) ? i : wild_figure();
        double time = below(8) ? (double)i : wild_time();
        buckets[i] = (struct bucket){time,
                                     below(8) ? time : wild_time(),
                                     below(8) ? 1 : wild_figure(),
                                     level,
                                     below(8) ? level : wild_figure(),
                                     level,
                                     level,
                                     level,
                                     below(8) ? level : wild_figure()};
    }
    return buckets;
}

static void expect_sane(struct trend trend) {
    EXPECT(trend.verdict < VERDICT_COUNT && trend.basis.ground <= STILL_WARMING_UP);
    EXPECT(isfinite(trend.bytes_per_second) && isfinite(trend.count_per_second));
}

static void test_nonsense(void) {
    struct report *report = report_new();
    report->reason = (enum reason)below(REASON_COUNT);
    report->time = wild_time();
    struct footprint *footprint = &report->footprint;
    footprint->sample_count = below(20);
    footprint->samples = report_alloc(report, footprint->sample_count, sizeof(struct sample));
    for (size_t i = 0; i < footprint->sample_count; i++)
        footprint->samples[i] = (struct sample){below(4) ? (double)i : wild_time(),
                                                wild_time() - 1,
                                                wild_figure(),
                                                {(int64_t)wild_figure()}};
    struct history parts[3];
    for (size_t i = 0; i < 3; i++) {
        size_t count = below(70);
        size_t recent = below(2) * below(34);
        parts[i] = (struct history){wild_buckets(report, count), count,
                                    wild_buckets(report, recent), recent};
        struct site *site = report_add_site(report);
        site->history = parts[i];
        site->largest_bytes = below(2);
    }
    report_add_site(report)->history = history_merge(report, parts, 3);

    const struct workload *workload = workload_of(report);
    for (size_t i = 0; i < report->site_count; i++) {
        struct trend trend = trend_of_site(report, workload, &report->sites[i]);
        struct amount released;
        expect_sane(trend);
        EXPECT(!trend_freed_at_shutdown(report, workload, &report->sites[i], &released) ||
               trend.verdict == VERDICT_GROWING);
    }
    expect_sane(trend_of_gauge(report, 0));
    report_free(report);
}

int main(void) {
    test_gauges();
    test_slow_drivers();
    test_tight_loops();
    for (int run = 0; run < 100; run++)
        test_merge();
    for (int run = 0; run < 2000; run++)
        test_nonsense();
    return failures != 0;
}
