/* The time until memory runs out. */
#include "tool/judge/passes.h"

#include <math.h>

static const double farthest_limit_seconds = 365 * 86400.0;

static void consider_limit(struct trend *trend, const char *limit, int64_t room, double rate) {
    if (room < 0 || rate <= 0)
        return;
    double seconds = fmax((double)room / rate, 1e-3);
    if (seconds < farthest_limit_seconds && (!*trend->limit || seconds < trend->seconds_to_limit)) {
        trend->seconds_to_limit = seconds;
        trend->limit = limit;
    }
}

static void consider_host(const struct footprint *footprint, struct trend *trend, double rate) {
    consider_limit(trend, "host", footprint->host_available_bytes, rate);
    if (footprint->container_limit_bytes >= 0 && footprint->container_used_bytes >= 0)
        consider_limit(trend, "container",
                       footprint->container_limit_bytes - footprint->container_used_bytes, rate);
}

/* Without the driver's word for it, what we track is the least that is in use. */
static int64_t room_on(const struct device *device) {
    if (device->free_bytes >= 0 || device->total_bytes < 0)
        return device->free_bytes;
    return device->live.bytes < (uint64_t)device->total_bytes
               ? device->total_bytes - (int64_t)device->live.bytes
               : UNKNOWN_BYTES;
}

static bool fills_the_host(const struct report *report, const struct site *site) {
    return site->memory == MEMORY_HOST || site->memory == MEMORY_MANAGED ||
           (site->device >= 0 && report->devices[site->device].shares_host_memory);
}

static bool is_filling(const struct site *site) {
    return site->judged.trend.verdict == VERDICT_GROWING && site->live.bytes &&
           (memory_is_counted(site->memory) || site->memory == MEMORY_POOLED) &&
           site->segment_of == NO_POOL;
}

/* All the sites that fill one memory reach its limit together. */
void estimate_limits(struct report *report) {
    struct footprint *footprint = &report->footprint;
    double *device_rates = report_alloc(report, report->device_count, sizeof *device_rates);
    double host_rate = 0;
    for (size_t i = 0; i < report->site_count; i++) {
        const struct site *site = &report->sites[i];
        if (is_filling(site) && fills_the_host(report, site))
            host_rate += site->judged.trend.bytes_per_second;
        else if (is_filling(site) && site->device >= 0)
            device_rates[site->device] += site->judged.trend.bytes_per_second;
    }
    for (size_t i = 0; i < report->site_count; i++) {
        struct site *site = &report->sites[i];
        if (is_filling(site) && fills_the_host(report, site))
            consider_host(footprint, &site->judged.trend, host_rate);
        else if (is_filling(site) && site->device >= 0)
            consider_limit(&site->judged.trend, "device", room_on(&report->devices[site->device]),
                           device_rates[site->device]);
    }
    for (int gauge = GAUGE_DRIVER; gauge < GAUGE_COUNT; gauge++) {
        struct trend *trend = &footprint->judged.trends[gauge];
        if (trend->verdict == VERDICT_GROWING && gauge != GAUGE_DRIVER)
            consider_host(footprint, trend, trend->bytes_per_second);
        else if (trend->verdict == VERDICT_GROWING && report->device_count == 1)
            consider_limit(trend, "device", report->devices->free_bytes, trend->bytes_per_second);
    }
}
