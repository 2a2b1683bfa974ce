#include "tool/judge/classify.h"

#include "tool/known/libraries.h"

/* The longest real chain is mapping, image, sub-buffer, buffer, context, sub-device. */
enum { MAX_HOLD_CHAIN = 8 };

/* With padding and copies, a runtime may use this many bytes for each that is asked of it. */
enum { MOST_OVERHEAD = 4 };

enum { LARGE_LATE_BYTES = 16 << 20 };

static const double churn_least_share = 0.02;   /* of the run */
static const double churn_long_seconds = 1;     /* in all, of quick calls */
static const double churn_short_seconds = 0.05; /* in all, of slow calls */
static const double churn_slow_pair_seconds = 5e-5;

/* An untracked figure must gain this much, and take this long over it, to be more than warm-up. */
static const double least_untracked_bytes = 16 << 20;
static const double least_untracked_seconds = 3;

bool site_is_merely_held(const struct site *site) {
    uint64_t held = 0;
    for (size_t i = 0; i < site->hold_count; i++)
        held += site->holds[i].held.count;
    for (size_t i = 0; held && i < site->survivor_count; i++)
        if (site->survivors[i].references)
            return false;
    return held && held >= site->live.count;
}

/* The holder that is most clearly the user's to release. */
static const struct site *main_holder(const struct report *report, const struct site *site) {
    const struct site *best = NULL;
    int best_rank = -1;
    for (size_t i = 0; i < site->hold_count; i++) {
        if (site->holds[i].holder == NO_SITE)
            continue;
        const struct site *holder = &report->sites[site->holds[i].holder];
        int rank =
            2 * (holder->owner == OWNER_USER && !holder->suppressed) + !site_is_merely_held(holder);
        if (holder != site && rank > best_rank) {
            best = holder;
            best_rank = rank;
        }
    }
    return best;
}

const struct site *site_to_blame(const struct report *report, const struct site *site) {
    for (int step = 0; step < MAX_HOLD_CHAIN && site_is_merely_held(site); step++) {
        const struct site *holder = main_holder(report, site);
        if (!holder)
            break;
        site = holder;
    }
    return site;
}

struct amount site_unreleased(const struct site *site) {
    if (site->kept.count >= site->live.count || site->kept.bytes > site->live.bytes)
        return (struct amount){0};
    return (struct amount){site->live.bytes - site->kept.bytes,
                           site->live.count - site->kept.count};
}

enum standing site_standing(const struct report *report, const struct site *site) {
    bool grows = site->trend.verdict == VERDICT_GROWING;
    if (!site->live.count && !grows)
        return STANDING_RELEASED;
    const struct site *blamed = site_to_blame(report, site);
    if (site->suppressed || blamed->suppressed)
        return STANDING_SUPPRESSED;
    if (blamed->owner == OWNER_RUNTIME || blamed->owner == OWNER_KEPT)
        return STANDING_APART;
    if (grows || blamed->trend.verdict == VERDICT_GROWING)
        return STANDING_GROWING;
    if (blamed->owner != OWNER_USER)
        return STANDING_APART;
    bool is_due = report->reason == REASON_EXIT || report->since_mark;
    return is_due ? STANDING_UNRELEASED : STANDING_IN_USE;
}

static bool churn_is_costly(const struct report *report, const struct finding *churn) {
    bool is_slow = churn->seconds >= churn_slow_pair_seconds * (double)churn->count;
    return churn->seconds >= churn_least_share * report->time &&
           churn->seconds >= (is_slow ? churn_short_seconds : churn_long_seconds);
}

/* Any OpenCV loop has a few temporaries that are released late, and is none the worse for it. */
static bool late_release_is_costly(const struct report *report, const struct finding *late) {
    uint64_t each = late->count ? late->bytes / late->count : late->bytes;
    return each >= LARGE_LATE_BYTES || each >= report->totals.peak_bytes / 3 * 2;
}

/* A pool probes for the largest block, or empties its cache and tries again. */
static bool pool_recovered(const struct report *report, const struct finding *failure) {
    if (report->reason != REASON_EXIT || report->process.exit_status != 0)
        return false;
    for (size_t i = 0; i < failure->stack.count && !failure->stack.frames[i].is_user; i++)
        if (facts_of_frame(&failure->stack.frames[i]).in_pool)
            return true;
    return false;
}

bool finding_matters(const struct report *report, const struct finding *finding) {
    if (finding->suppressed)
        return false;
    switch (finding->type) {
    case FINDING_CHURN:
        return churn_is_costly(report, finding);
    case FINDING_LATE_RELEASE:
        return late_release_is_costly(report, finding);
    case FINDING_HELD:
        return finding->holder != NO_SITE &&
               site_standing(report, &report->sites[finding->holder]) <= STANDING_UNRELEASED;
    case FINDING_ALLOCATION_FAILURE:
        return !pool_recovered(report, finding);
    default:
        return true;
    }
}

const struct sample *latest_sample(const struct report *report, enum gauge gauge) {
    for (size_t i = report->footprint.sample_count; i-- > 0;)
        if (report->footprint.samples[i].bytes[gauge] >= 0)
            return &report->footprint.samples[i];
    return NULL;
}

static bool grows_by_itself(const struct report *report, enum gauge gauge) {
    const struct footprint *footprint = &report->footprint;
    const struct sample *last = latest_sample(report, gauge);
    if (footprint->trends[gauge].verdict != VERDICT_GROWING || !last)
        return false;
    const struct sample *first = footprint->samples;
    while (first->bytes[gauge] < 0)
        first++;
    double gain = (double)last->bytes[gauge] - (double)first->bytes[gauge];
    double tracked = (double)last->bytes[GAUGE_TRACKED] - (double)first->bytes[GAUGE_TRACKED];
    bool follows_ours = footprint->trends[GAUGE_TRACKED].verdict == VERDICT_GROWING &&
                        footprint->trends[GAUGE_TRACKED].bytes_per_second * MOST_OVERHEAD >=
                            footprint->trends[gauge].bytes_per_second;
    return !follows_ours && last->time - first->time >= least_untracked_seconds &&
           gain - (tracked > 0 ? tracked : 0) >= least_untracked_bytes;
}

enum gauge unexplained_growth(const struct report *report) {
    static const enum gauge suspects[] = {GAUGE_DRIVER, GAUGE_HEAP, GAUGE_SHARED};
    for (size_t i = 0; i < sizeof suspects / sizeof *suspects; i++)
        if (grows_by_itself(report, suspects[i]))
            return suspects[i];
    return GAUGE_COUNT;
}
