/* Splits the driver's figure for the process into named parts. */
#include "tool/judge/passes.h"
#include "tool/model/sites.h"

#include <string.h>
#include <sys/param.h>

enum { MOST_BUILDS = 64 };

static const double longest_warm_up_seconds = 120;
static const double interpreter_warm_up_bytes = 96 << 20; /* in the later half of a short run */

static const char *in_words(struct report *report, const char *name) {
    char *words = memcpy(report_alloc(report, strlen(name) + 1, 1), name, strlen(name) + 1);
    for (char *dash = strchr(words, '-'); dash; dash = strchr(dash, '-'))
        *dash = ' ';
    return words;
}

static void add_part(struct report *report, const char *name, int64_t bytes) {
    struct footprint *footprint = &report->footprint;
    footprint->judged.parts =
        report_grow(report, footprint->judged.parts, footprint->judged.part_count,
                    sizeof *footprint->judged.parts);
    footprint->judged.parts[footprint->judged.part_count++] = (struct footprint_part){name, bytes};
}

/* Our own figure for device memory when the driver's was taken, which after a kill is a moment
 * before the end. Samples do not tell device from host, so the present shares are applied. */
static int64_t tracked_on_devices(const struct report *report, const struct sample *sample) {
    double on_devices = 0;
    double all = 0;
    for (size_t i = 0; i < report->site_count; i++) {
        const struct site *site = &report->sites[i];
        all += memory_is_counted(site->memory) ? (double)site->live.bytes : 0;
        on_devices += site->memory == MEMORY_DEVICE ? (double)site->live.bytes : 0;
    }
    double then = sample->bytes[GAUGE_TRACKED] >= 0 ? (double)sample->bytes[GAUGE_TRACKED] : all;
    double bytes = all > 0 ? on_devices / all * then + 0.5 : then;
    return bytes < 0x1p62 ? (int64_t)bytes : 0;
}

static bool has_interpreter(const struct report *report) {
    for (size_t i = 0; i < report->site_count; i++)
        for (size_t j = 0; j < report->sites[i].stack.count; j++)
            if (report->sites[i].stack.frames[j].language != LANGUAGE_NATIVE)
                return true;
    return false;
}

static double gain_since(const struct report *report, enum gauge gauge, double time) {
    const struct sample *last = latest_sample(report, gauge);
    const struct sample *first = report->footprint.samples;
    if (!last)
        return 0;
    while (first < last && (first->time < time || first->bytes[gauge] < 0))
        first++;
    return (double)last->bytes[gauge] - (double)first->bytes[gauge];
}

/* Whether it has reached new kernels since then, or one in ten of its sites. */
static bool has_new_code_since(const struct report *report, double time) {
    size_t later = 0;
    for (size_t i = 0; i < report->site_count; i++) {
        const struct site *site = &report->sites[i];
        if (!site->history.count || site->history.buckets->first <= time)
            continue;
        if (site->kind == KIND_KERNEL || site->kind == KIND_MODULE)
            return true;
        later++;
    }
    return later > 1 && 10 * later > report->site_count;
}

/* A compiler takes much of the host's heap, for however long the program builds its kernels. One
 * that goes on building more than a fixed set is not setting up. */
static bool has_compiled_since(const struct report *report, double time) {
    for (const struct site *site = report->sites; site < report->sites + report->site_count; site++)
        if ((site->kind == KIND_PROGRAM || site->kind == KIND_LINK_STATE ||
             site->kind == KIND_MODULE) &&
            site->allocations < MOST_BUILDS &&
            (site->lives.last > time || site->lives.last_work == report->work))
            return true;
    return false;
}

/* A program that is still loading code, or an interpreter that imports and compiles, can raise its
 * figures evenly for many seconds. */
static bool is_warming_up(const struct report *report, enum gauge gauge) {
    double start = report->footprint.samples[0].time;
    double halfway = (start + report->time) / 2;
    double gain = gain_since(report, gauge, halfway);
    if (gauge == GAUGE_HEAP && has_compiled_since(report, halfway))
        return true;
    return gauge != GAUGE_TRACKED && report->time - start < longest_warm_up_seconds &&
           (gain_since(report, GAUGE_LIBRARIES, halfway) > gain / 10 ||
            has_new_code_since(report, halfway) ||
            (gauge != GAUGE_DRIVER && gain < interpreter_warm_up_bytes && has_interpreter(report)));
}

static struct trend judge_gauge(struct report *report, enum gauge gauge) {
    struct trend trend = trend_of_gauge(report, gauge);
    if (trend.verdict != VERDICT_GROWING || !is_warming_up(report, gauge))
        return trend;
    return (struct trend){
        .verdict = VERDICT_UNDECIDED, .limit = "", .basis.ground = STILL_WARMING_UP};
}

/* The driver turns away a release that comes after it has shut down, and keeps the memory. */
static int64_t released_too_late(const struct report *report, const struct sample *last) {
    const struct sample *before = last;
    while (before > report->footprint.samples && (--before)->bytes[GAUGE_DRIVER] < 0)
        continue;
    if (report->reason != REASON_EXIT || before->bytes[GAUGE_DRIVER] < 0 ||
        last->bytes[GAUGE_TRACKED] < 0)
        return 0;
    double fall = (double)before->bytes[GAUGE_DRIVER] - (double)last->bytes[GAUGE_DRIVER];
    double released =
        (double)tracked_on_devices(report, before) - (double)tracked_on_devices(report, last);
    return released > 2 * fall && released > 0 ? (int64_t)(released - (fall > 0 ? fall : 0)) : 0;
}

/* The same goes for a context. If the figure has not fallen from its highest, the driver has kept
 * whatever of its own was there then. */
static int64_t overheads_kept(const struct report *report, const struct sample *last) {
    const struct peak_facts *facts = &report->peak_facts;
    int64_t bytes = 0;
    if (!report_has_ended(report) || (uint64_t)last->bytes[GAUGE_DRIVER] != facts->highest_bytes)
        return 0;
    for (int i = 0; i < OVERHEAD_COUNT; i++)
        bytes += MAX(facts->overheads_at_peak[i] - MAX(report->footprint.overheads[i], 0), 0);
    return bytes;
}

void judge_footprint(struct report *report) {
    struct footprint *footprint = &report->footprint;
    for (int gauge = 0; gauge < GAUGE_COUNT; gauge++)
        footprint->judged.trends[gauge] = judge_gauge(report, gauge);
    const struct sample *sample = latest_sample(report, GAUGE_DRIVER);
    if (!sample)
        return;
    add_part(report, "tracked", tracked_on_devices(report, sample));
    for (int i = 0; i < OVERHEAD_COUNT; i++)
        if (footprint->overheads[i] > 0 && i != OVERHEAD_FIRST_LAUNCH)
            add_part(report, in_words(report, overhead_names[i]), footprint->overheads[i]);
    if (footprint->rounding_bytes > 0)
        add_part(report, "rounding", footprint->rounding_bytes);
    uint64_t rest = (uint64_t)sample->bytes[GAUGE_DRIVER];
    for (size_t i = 0; i < footprint->judged.part_count; i++)
        rest -= (uint64_t)footprint->judged.parts[i].bytes;
    /* What was measured then includes the rounding up to then. */
    int64_t code = MIN(footprint->overheads[OVERHEAD_FIRST_LAUNCH], (int64_t)rest);
    if (code > 0) {
        add_part(report, in_words(report, overhead_names[OVERHEAD_FIRST_LAUNCH]), code);
        rest -= (uint64_t)code;
    }
    int64_t late = released_too_late(report, sample);
    late = late <= (int64_t)rest ? late : 0;
    late += MIN(overheads_kept(report, sample), MAX((int64_t)rest - late, 0));
    if (late > 0) {
        add_part(report, "released at shutdown", late);
        rest -= (uint64_t)late;
    }
    add_part(report, "unexplained", (int64_t)rest);
}
