/* Finds a pool whose reserve is far more than it has ever had in use, while that is flat. */
#include "shared/pile.h"
#include "tool/judge/passes.h"
#include "tool/model/sites.h"
#include "tool/trend/floor.h"

#include <math.h>
#include <sys/param.h>

enum { LEAST_SPARE_BYTES = 64 << 20 };

static uint64_t bytes_at(const struct history *history, double time) {
    const struct bucket *bucket = bucket_before(history, time);
    return bucket ? bucket->last_bytes : 0;
}

/* Whether a third of it came in the later half of the time for which the pool was busy. */
static bool is_still_growing(const struct pool *pool, double busy_until) {
    double halfway = (pool->reserved_history.buckets->first + busy_until) / 2;
    return bytes_at(&pool->reserved_history, halfway) < pool->peak_reserved_bytes / 3 * 2;
}

/* The blocks that pin the most, if they do waste it; or else the line that asked for the most. */
static const struct site *site_to_name(const struct report *report, int index) {
    const struct pool_layout *layout = &report->pools[index].layout;
    bool is_pinned = layout->occupied_bytes > layout->in_use_bytes + layout->idle.bytes;
    const struct site *best = NULL;
    uint64_t most = 0;
    for (size_t i = 0; i < report->site_count; i++) {
        const struct site *site = &report->sites[i];
        uint64_t bytes =
            is_pinned ? site->share.pinned_bytes - site->share.held.bytes : site->pile.top.bytes;
        if ((is_pinned ? site->pool : site->segment_of) == index && bytes > most &&
            (!is_pinned || site->share.pinned_bytes)) {
            best = site;
            most = bytes;
        }
    }
    return best;
}

static void judge_reserve(struct report *report, int index) {
    const struct pool *pool = &report->pools[index];
    struct pile segments = {0};
    double busy_until = 0;
    uint64_t growing_bytes = 0;
    for (size_t i = 0; i < report->site_count; i++) {
        const struct site *site = &report->sites[i];
        if (site->segment_of == index)
            pile_add(&segments, &site->pile);
        if (site->pool == index && site->judged.trend.conclusion >= CONCLUSION_GROWING)
            growing_bytes += site->pile.kept.bytes;
        if (site->pool == index && site->history.count)
            busy_until = fmax(busy_until, site->history.buckets[site->history.count - 1].last);
    }
    const struct site *named = site_to_name(report, index);
    if (!named || segments.top.count < PILE_LEAST || !pool->reserved_history.count ||
        pool->peak_reserved_bytes < 2 * pool->peak_in_use_bytes + LEAST_SPARE_BYTES)
        return;
    if (growing_bytes >= MAX(report->min_leak, 1) ||
        floor_of_bytes_rises(report, &pool->in_use_history))
        return;
    struct finding *finding = report_add_finding(report, FINDING_POOL_RESERVE);
    finding->pool = index;
    finding->api = pool->name;
    finding->site = (int)(named - report->sites);
    finding->bytes = pool->peak_reserved_bytes - pool->peak_in_use_bytes;
    finding->count = segments.top.count;
    if (segments.rounds >= PILE_LEAST && is_still_growing(pool, busy_until))
        for (size_t i = 0; i < report->site_count; i++)
            if (report->sites[i].segment_of == index && report->sites[i].pile.top.bytes)
                report->sites[i].judged.trend.verdict = VERDICT_GROWING;
}

void judge_reserves(struct report *report) {
    for (size_t i = 0; i < report->pool_count; i++)
        if (report->pools[i].is_seen)
            judge_reserve(report, (int)i);
}
