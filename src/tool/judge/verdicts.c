/* Verdicts for sites, alone and in groups, and the time until memory runs out. */
#include "tool/base/key_index.h"
#include "tool/judge/passes.h"
#include "tool/known/libraries.h"
#include "tool/model/names.h"
#include "tool/model/sites.h"

#include <math.h>

/* Fewer sites than this, each with a little, are a program's set-up rather than one thin leak. */
enum { LEAST_STACKS_OF_A_LINE = 8, LEAST_STACKS_OF_A_KIND = 32, LEAST_SEGMENTS = 4 };

enum { MOST_SETUP_OBJECTS = 64 };

static const double farthest_limit_seconds = 365 * 86400.0;

/* Lazy loading and fixed sets look like growth in a short run, but cannot go on. */
static bool is_bounded(const struct site *site) {
    const struct library *library = library_of_site(site);
    if (site->judged.owner == OWNER_RUNTIME)
        return site->made_by_runtime || site->kind == KIND_MODULE || site->kind == KIND_LIBRARY;
    return library->bounded_kinds & kind_bit(site->kind);
}

/* A framework makes dozens of events, streams and modules as it starts up, often in one call. */
static bool may_be_frameworks_setup(const struct site *site) {
    return library_of_site(site)->role == ROLE_FRAMEWORK && site->memory == MEMORY_NONE &&
           site_greatest(site).count <= MOST_SETUP_OBJECTS;
}

static struct trend judge_site(struct report *report, const struct workload *workload,
                               const struct site *site) {
    struct trend trend = trend_of_site(report, workload, site);
    if (trend.verdict == VERDICT_GROWING && is_bounded(site))
        return (struct trend){.verdict = VERDICT_LEVELLED, .limit = "", .basis.ground = FIXED_SET};
    if (trend.verdict == VERDICT_GROWING && may_be_frameworks_setup(site))
        return (struct trend){
            .verdict = VERDICT_UNDECIDED, .limit = "", .basis.ground = FRAMEWORK_SET_UP};
    return trend;
}

static bool may_share_a_leak(const struct site *site) {
    return site->live.count && site->judged.trend.verdict != VERDICT_GROWING && !is_bounded(site) &&
           site->history.count &&
           (site->judged.owner == OWNER_USER || site->judged.owner == OWNER_POOL);
}

static uint64_t key_of_kind(const struct site *site) {
    return key_with_text(key_with_number(0, site->kind), site->judged.library);
}

static uint64_t key_of_line(const struct site *site) {
    int frame = innermost_user_frame(&site->stack);
    return frame < 0 ? NO_GROUP : key_with_frame(key_of_kind(site), &site->stack.frames[frame]);
}

static struct site sum_of(struct report *report, const int *members, size_t count) {
    struct site sum = report->sites[members[0]];
    for (size_t i = 1; i < count; i++) {
        const struct site *site = &report->sites[members[i]];
        amount_add(&sum.live, site->live);
        sum.call_seconds += site->call_seconds;
        if (site->smallest_bytes < sum.smallest_bytes)
            sum.smallest_bytes = site->smallest_bytes;
        if (site->largest_bytes > sum.largest_bytes)
            sum.largest_bytes = site->largest_bytes;
    }
    sum.history = merged_history(report, members, count);
    return sum;
}

/* What was there long before the rest, such as weights, is not part of the leak. */
static bool came_first(const struct site *site, const struct site *sum) {
    return site->history.buckets[site->history.count - 1].last <= sum->history.buckets[0].last &&
           site->live.bytes > sum->live.bytes / 2;
}

static void judge_group(struct report *report, const struct workload *workload, const int *members,
                        size_t count) {
    struct site sum = sum_of(report, members, count);
    struct trend trend = trend_of_site(report, workload, &sum);
    if (trend.verdict != VERDICT_GROWING || !sum.history.count)
        return;
    trend.basis.stacks = count;
    for (size_t i = 0; i < count; i++) {
        struct site *site = &report->sites[members[i]];
        if (came_first(site, &sum))
            continue;
        site->judged.trend = trend;
        site->judged.trend.bytes_per_second *=
            (double)site->live.bytes / fmax((double)sum.live.bytes, 1);
        site->judged.trend.count_per_second *= (double)site->live.count / (double)sum.live.count;
    }
}

static void judge_groups(struct report *report, const struct workload *workload,
                         uint64_t (*key_of)(const struct site *), size_t least) {
    uint64_t *keys = report_alloc(report, report->site_count, sizeof *keys);
    for (size_t i = 0; i < report->site_count; i++)
        if (may_share_a_leak(&report->sites[i]))
            keys[i] = key_of(&report->sites[i]);
    struct groups groups = group_by_key(report, keys, report->site_count);
    for (size_t group = 0; group < groups.count; group++)
        if (group_size(&groups, group) >= least)
            judge_group(report, workload, group_members(&groups, group),
                        group_size(&groups, group));
}

/* A pool takes a segment for whichever request finds it full, so one leak in it shows at several
 * stacks of a line, some too seldom for a verdict of their own. */
static void follow_growing_pools(struct report *report) {
    struct key_index growing = {0};
    for (size_t i = 0; i < report->site_count; i++)
        if (report->sites[i].judged.owner == OWNER_POOL &&
            report->sites[i].judged.trend.verdict == VERDICT_GROWING)
            key_index_add(&growing, key_of_line(&report->sites[i]));
    for (size_t i = 0; growing.count && i < report->site_count; i++) {
        struct site *site = &report->sites[i];
        if (site->judged.owner != OWNER_POOL || site->judged.trend.verdict != VERDICT_UNDECIDED ||
            site->survivor_count < LEAST_SEGMENTS || !key_index_has(&growing, key_of_line(site)))
            continue;
        double span = site->survivors[site->survivor_count - 1].born - site->survivors[0].born;
        double rate = span > 0 ? (double)(site->live.count - 1) / span : 0;
        site->judged.trend = (struct trend){.verdict = VERDICT_GROWING,
                                            .bytes_per_second = rate * (double)site->live.bytes /
                                                                (double)site->live.count,
                                            .count_per_second = rate,
                                            .limit = "",
                                            .basis.ground = ROSE_WITH_POOL};
    }
    key_index_free(&growing);
}

void judge_sites(struct report *report, const struct workload *workload) {
    for (size_t i = 0; i < report->site_count; i++)
        report->sites[i].judged.trend = judge_site(report, workload, &report->sites[i]);
    follow_growing_pools(report);
    judge_groups(report, workload, key_of_line, LEAST_STACKS_OF_A_LINE);
    judge_groups(report, workload, key_of_kind, LEAST_STACKS_OF_A_KIND);
}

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
           memory_is_counted(site->memory);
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
