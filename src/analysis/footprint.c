/* Splits the driver's figure for the process into named parts. */
#include "analysis/passes.h"
#include "analysis/standing.h"

static void add_part(struct report *report, const char *name, int64_t bytes) {
    struct footprint *footprint = &report->footprint;
    footprint->parts =
        report_grow(report, footprint->parts, footprint->part_count, sizeof *footprint->parts);
    footprint->parts[footprint->part_count++] = (struct footprint_part){name, bytes};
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

void judge_footprint(struct report *report) {
    struct footprint *footprint = &report->footprint;
    for (int gauge = 0; gauge < GAUGE_COUNT; gauge++)
        footprint->trends[gauge] = trend_of_gauge(report, gauge);
    const struct sample *sample = latest_sample(report, GAUGE_DRIVER);
    if (!sample)
        return;
    add_part(report, "tracked", tracked_on_devices(report, sample));
    for (int i = 0; i < OVERHEAD_COUNT; i++)
        if (footprint->overheads[i] > 0)
            add_part(report, overhead_names[i], footprint->overheads[i]);
    if (footprint->rounding_bytes > 0)
        add_part(report, "rounding", footprint->rounding_bytes);
    uint64_t rest = (uint64_t)sample->bytes[GAUGE_DRIVER];
    for (size_t i = 0; i < footprint->part_count; i++)
        rest -= (uint64_t)footprint->parts[i].bytes;
    add_part(report, "unexplained", (int64_t)rest);
}
