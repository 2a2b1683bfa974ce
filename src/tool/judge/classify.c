#include "tool/judge/classify.h"

#include "shared/pile.h"
#include "tool/known/libraries.h"
#include "tool/model/sites.h"

#include <string.h>

/* The longest real chain is mapping, image, sub-buffer, buffer, context, sub-device. */
enum { MAX_HOLD_CHAIN = 8 };

/* With padding and copies, a runtime may use this many bytes for each that is asked of it. */
enum { MOST_OVERHEAD = 4 };

/* Less than this is not worth a sentence, unless it leaks. */
enum { LARGE_BYTES = 16 << 20, MANY_OBJECTS = 1000 };

/* A smaller saving is not worth interrupting a correct program's user for. */
enum { MUCH_IDLE_BYTES = 256 << 20 };

/* Reporting an error may take a few kernels and copies. Going on takes more. */
enum { LEAST_WORK_OF_A_SURVIVOR = 64 };

/* Libraries load hundreds of MiB of code that no call tells of. */
static const int64_t large_unexplained_bytes = INT64_C(1) << 30;

static const double churn_least_share = 0.02;   /* of the run */
static const double churn_long_seconds = 1;     /* in all, of quick calls */
static const double churn_short_seconds = 0.05; /* in all, of slow calls */
static const double churn_slow_pair_seconds = 5e-5;

/* An untracked figure must gain this much, and take this long over it, to be more than warm-up. */
static const double least_untracked_bytes = 16 << 20;
static const double least_untracked_seconds = 3;

static bool site_is_merely_held(const struct site *site) {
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
        int rank = 2 * (holder->judged.owner == OWNER_USER && !holder->judged.suppressed) +
                   !site_is_merely_held(holder);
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

static bool has_piled_up(const struct site *site) {
    const struct trend *trend = &site->judged.trend;
    return trend->conclusion == CONCLUSION_LEAK ||
           (trend->conclusion == CONCLUSION_UNSTATED && trend->verdict == VERDICT_GROWING);
}

static bool still_uses_a_context(const struct report *report) {
    for (size_t i = 0; i < report->site_count; i++) {
        const struct site *site = &report->sites[i];
        if (site->kind == KIND_CONTEXT && site->live.count && !site_is_merely_held(site))
            return true;
    }
    return false;
}

static bool has_quit(const struct report *report) {
    return report->reason == REASON_ABRUPT && report->process.exit_status == 0;
}

/* A worker of multiprocessing ends without shutting its interpreter down, and then no Python object
 * releases its handle. */
static bool awaits_shutdown(const struct site *site, bool was_working) {
    return site_is_left_to_python(site) && (was_working || site->pool != NO_POOL);
}

/* The part that a shutdown would not have released either, since no variable leads to it. */
static struct amount lost_at_quit(const struct report *report, const struct site *site) {
    struct amount lost = {0};
    for (size_t i = 0; has_quit(report) && report->knows_holders && i < site->holder_count; i++)
        if (site->holders[i].cause == CAUSE_NATIVE)
            amount_add(&lost, site->holders[i].kept);
    return lost.count <= site_unreleased(site).count ? lost : (struct amount){0};
}

bool site_may_be_lost(const struct report *report, const struct site *site) {
    return has_quit(report) && site->judged.standing == STANDING_IN_USE &&
           site_unreleased(site).bytes && !site_is_merely_held(site) &&
           (!report->knows_holders || site_held(site).count < site_unreleased(site).count);
}

/* Whether the program has had its chance to release the site's handles. */
static bool is_due(const struct report *report, const struct site *site, bool was_working) {
    if (report->reason == REASON_EXIT || report->since_mark)
        return true;
    return has_quit(report) &&
           (!awaits_shutdown(site, was_working) || lost_at_quit(report, site).count);
}

static enum standing standing_of(const struct report *report, const struct site *site,
                                 bool was_working) {
    bool is_growing = site->judged.trend.conclusion == CONCLUSION_GROWING;
    if (!site->live.count && (report->since_mark || !(has_piled_up(site) || is_growing)))
        return STANDING_RELEASED;
    const struct site *blamed = site_to_blame(report, site);
    if (site->judged.suppressed || blamed->judged.suppressed)
        return STANDING_SUPPRESSED;
    if (blamed->judged.owner == OWNER_RUNTIME || blamed->judged.owner == OWNER_KEPT)
        return STANDING_APART;
    if (report->since_mark)
        return blamed->judged.owner == OWNER_USER ? STANDING_UNRELEASED : STANDING_APART;
    if (has_piled_up(site) || has_piled_up(blamed))
        return STANDING_PILED_UP;
    bool is_users = blamed->judged.owner == OWNER_USER;
    if (is_users && site->live.count && is_due(report, blamed, was_working) &&
        !(is_growing && site->judged.is_held_by_globals))
        return blamed->judged.trend.conclusion == CONCLUSION_STILL_HELD ? STANDING_STILL_HELD
                                                                        : STANDING_UNRELEASED;
    if (is_growing)
        return STANDING_GROWING;
    return is_users ? STANDING_IN_USE : STANDING_APART;
}

static bool is_at_fault(const struct site *site, enum fail_on check, bool was_working) {
    const struct site_judgement *judged = &site->judged;
    if (check == FAIL_ON_LEAK)
        return judged->is_leak;
    if (judged->suppressed || judged->owner == OWNER_RUNTIME || judged->owner == OWNER_KEPT ||
        judged->standing == STANDING_SUPPRESSED)
        return false;
    if (check == FAIL_ON_GROWTH)
        return judged->trend.verdict == VERDICT_GROWING || has_piled_up(site);
    if (judged->standing >= STANDING_GROWING && judged->standing != STANDING_STILL_HELD &&
        awaits_shutdown(site, was_working))
        return false;
    return judged->standing < STANDING_APART && judged->owner == OWNER_USER &&
           site_unreleased(site).count;
}

/* A wrapper or a library that retains a handle also releases it, or is what holds it. */
static bool was_retained_by_the_user(const struct site *site) {
    for (size_t i = 0; i < site->retain_count; i++)
        if (!site->retains[i].stack.count || site->retains[i].stack.frames->is_user)
            return true;
    return false;
}

/* A handle that the user retained, or whose release failed, is live for that reason. */
static bool is_held_by_variables(const struct report *report, const struct site *site) {
    if (!site->held_at_exit || site->held_at_exit < site_unreleased(site).count ||
        was_retained_by_the_user(site) || report->since_mark)
        return false;
    for (size_t i = 0; i < report->finding_count; i++)
        if (report->findings[i].type == FINDING_FAILED_RELEASE &&
            report->findings[i].site == site - report->sites)
            return false;
    return true;
}

/* What a variable holds at exit, and did not pile up, is a singleton or a cache with a bound. */
static void find_still_held(struct report *report) {
    for (struct site *site = report->sites; site < report->sites + report->site_count; site++) {
        site->judged.is_held_by_globals |= is_held_by_variables(report, site);
        if (site->judged.is_held_by_globals && site->judged.trend.conclusion < CONCLUSION_GROWING)
            site->judged.trend.conclusion = CONCLUSION_STILL_HELD;
    }
}

static void classify_sites(struct report *report) {
    bool was_working = still_uses_a_context(report);
    for (size_t i = 0; i < report->site_count; i++) {
        struct site *site = &report->sites[i];
        site->judged.standing = standing_of(report, site, was_working);
        site->judged.is_leak = site->judged.standing <= STANDING_UNRELEASED;
        site->judged.leaked = site_unreleased(site);
        if (site->judged.standing == STANDING_UNRELEASED && awaits_shutdown(site, was_working) &&
            lost_at_quit(report, site).count)
            site->judged.leaked = lost_at_quit(report, site);
        bool has_window = site->held_at_exit && site->lives.has_replaced;
        bool is_all_lost = site->judged.owner == OWNER_USER &&
                           site->judged.leaked.count >= site->pile.kept.count &&
                           is_due(report, site, was_working) && !site_is_left_to_python(site) &&
                           !site->pile.stored.is_present && !has_window;
        if (!report->since_mark && site->pile.kept.count && !is_all_lost &&
            (has_piled_up(site) || site->judged.standing == STANDING_GROWING ||
             site->pile.stored.is_present))
            site->judged.leaked = site->pile.kept;
    }
    /* What is merely held does not fail beside its holder. */
    for (size_t i = 0; i < report->site_count; i++) {
        struct site *site = &report->sites[i];
        const struct site *blamed = site_to_blame(report, site);
        for (enum fail_on check = 0; check < FAIL_ON_COUNT; check++)
            site->judged.fails[check] =
                is_at_fault(site, check, was_working) &&
                (blamed == site || !is_at_fault(blamed, check, was_working));
    }
}

static bool churn_is_costly(const struct report *report, const struct finding *churn) {
    bool is_slow = churn->seconds >= churn_slow_pair_seconds * (double)churn->count;
    return churn->seconds >= churn_least_share * report->time &&
           churn->seconds >= (is_slow ? churn_short_seconds : churn_long_seconds);
}

/* Any OpenCV loop has a few temporaries that are released late, and is none the worse for it. */
static bool late_release_is_costly(const struct report *report, const struct finding *late) {
    uint64_t each = late->count ? late->bytes / late->count : late->bytes;
    return each >= LARGE_BYTES || each >= report->totals.peak_bytes / 3 * 2;
}

/* A pool shows itself with its first block, which may be the one that fails. */
static bool tells_of_failure(const struct report *report, const struct library *library) {
    for (size_t i = 0; i < report->pool_count; i++)
        if (!report->pools[i].is_on_host && strcmp(report->pools[i].name, library->name) == 0)
            return report->pools[i].is_seen && library->reports_failure;
    return report->pools_requested && library->reports_failure;
}

/* When the driver refuses, a pool empties its cache and tries again: that ends in a block, or in
 * its own failure. On a Jetson and under MIG, PyTorch throws before it tells of that. When the pool
 * refuses, the program may catch the error and go on. */
static bool was_survived(const struct report *report, const struct finding *failure) {
    bool has_succeeded = report_has_ended(report) && report->process.exit_status == 0;
    if (failure->pool != NO_POOL)
        return has_succeeded || failure->work_after >= LEAST_WORK_OF_A_SURVIVOR;
    for (size_t i = 0; i < failure->stack.count && !failure->stack.frames[i].is_user; i++) {
        struct frame_facts facts = facts_of_frame(&failure->stack.frames[i]);
        if (!facts.in_pool)
            continue;
        if (!tells_of_failure(report, facts.library) || strstr(failure->api, "Async"))
            return has_succeeded;
        /* In the report that the refusal itself asks for, the pool has had no time yet. */
        return !failure->was_final || report->reason == REASON_ALLOCATION_FAILURE;
    }
    return false;
}

static bool reserve_grows(const struct report *report, int pool) {
    for (size_t i = 0; i < report->site_count; i++)
        if (report->sites[i].segment_of == pool &&
            report->sites[i].judged.trend.verdict == VERDICT_GROWING)
            return true;
    return false;
}

/* Churn or a late release that costs little does not, nor a hold in a running program, nor a failed
 * allocation from which a pool recovered. */
static bool matters(const struct report *report, const struct finding *finding) {
    if (finding->judged.suppressed)
        return false;
    switch (finding->type) {
    case FINDING_CHURN:
        return churn_is_costly(report, finding);
    case FINDING_LATE_RELEASE:
        return late_release_is_costly(report, finding);
    case FINDING_QUEUED:
        return finding->bytes >= LARGE_BYTES && finding->bytes >= report->totals.peak_bytes / 4;
    case FINDING_HELD:
        return finding->holder != NO_SITE && report->sites[finding->holder].judged.is_leak;
    case FINDING_ALLOCATION_FAILURE:
        return !was_survived(report, finding);
    case FINDING_POOL_RESERVE:
        return reserve_grows(report, finding->pool);
    case FINDING_FREED_AT_SHUTDOWN:
        return finding->site != NO_SITE && report->sites[finding->site].judged.is_leak;
    default:
        return true;
    }
}

static bool grows_by_itself(const struct report *report, enum gauge gauge) {
    const struct footprint *footprint = &report->footprint;
    const struct sample *last = latest_sample(report, gauge);
    if (footprint->judged.trends[gauge].verdict != VERDICT_GROWING || !last)
        return false;
    const struct sample *first = footprint->samples;
    while (first->bytes[gauge] < 0)
        first++;
    double gain = (double)last->bytes[gauge] - (double)first->bytes[gauge];
    double tracked = (double)last->bytes[GAUGE_TRACKED] - (double)first->bytes[GAUGE_TRACKED];
    bool follows_ours = footprint->judged.trends[GAUGE_TRACKED].verdict == VERDICT_GROWING &&
                        footprint->judged.trends[GAUGE_TRACKED].bytes_per_second * MOST_OVERHEAD >=
                            footprint->judged.trends[gauge].bytes_per_second;
    return !follows_ours && last->time - first->time >= least_untracked_seconds &&
           gain - (tracked > 0 ? tracked : 0) >= least_untracked_bytes;
}

static enum gauge find_unexplained_growth(const struct report *report) {
    static const enum gauge suspects[] = {GAUGE_DRIVER, GAUGE_HEAP, GAUGE_SHARED};
    for (size_t i = 0; i < sizeof suspects / sizeof *suspects; i++)
        if (grows_by_itself(report, suspects[i]))
            return suspects[i];
    return GAUGE_COUNT;
}

static void sum_by_owner(struct report *report) {
    struct totals *totals = &report->totals;
    memset(&totals->judged, 0, sizeof totals->judged);
    uint64_t beside_pools = totals->peak_bytes;
    for (size_t i = 0; i < report->site_count; i++) {
        const struct site *site = &report->sites[i];
        struct amount live = site_counted(site, site->live);
        struct amount owned = site_counted(site, site_unreleased(site));
        amount_add(&totals->judged.by_owner[site->judged.owner], owned);
        amount_add(&totals->judged.by_owner[OWNER_KEPT],
                   (struct amount){live.bytes - owned.bytes, live.count - owned.count});
        if (site->judged.suppressed)
            amount_add(&totals->judged.suppressed, site->memory == MEMORY_POOLED
                                                       ? site->judged.leaked
                                                       : site_counted(site, site->judged.leaked));
        if (site_is_seen_reserve(report, site) && memory_is_counted(site->memory))
            beside_pools -= site->at_peak.bytes < beside_pools ? site->at_peak.bytes : beside_pools;
    }
    bool has_reserve = beside_pools < totals->peak_bytes;
    totals->judged.peak_in_use_bytes = beside_pools + (has_reserve ? totals->peak_block_bytes : 0);
}

bool site_is_large(const struct report *report, const struct site *site) {
    struct amount top = pile_size(&site->pile);
    if (!top.bytes)
        return top.count >= MANY_OBJECTS;
    return top.bytes >= LARGE_BYTES && top.bytes >= report->totals.judged.peak_in_use_bytes / 4;
}

bool site_is_in_doubt(const struct report *report, const struct site *site) {
    enum conclusion conclusion = site->judged.trend.conclusion;
    return (conclusion == CONCLUSION_UNSEEN || conclusion == CONCLUSION_UNDECIDED) &&
           !site->judged.is_leak && !site->judged.suppressed && site->judged.owner != OWNER_KEPT &&
           site->judged.owner != OWNER_POOL &&
           (site_is_large(report, site) ||
            (site->judged.owner == OWNER_USER && site->judged.trend.verdict == VERDICT_GROWING));
}

bool site_is_notable(const struct report *report, const struct site *site) {
    const struct trend *trend = &site->judged.trend;
    bool is_batch = trend->conclusion == CONCLUSION_SET_UP &&
                    trend->basis.ground != PART_OF_MODEL && report_has_ended(report) &&
                    site->pile.top.count >= PILE_LEAST;
    if (site->judged.is_leak || site->judged.suppressed || site->judged.owner == OWNER_POOL ||
        site->is_released)
        return false;
    return site_is_in_doubt(report, site) ||
           (site_is_large(report, site) && (is_batch || trend->conclusion == CONCLUSION_EARLIER ||
                                            trend->conclusion == CONCLUSION_USED));
}

int64_t large_unexplained_part(const struct report *report) {
    const struct sample *sample = latest_sample(report, GAUGE_DRIVER);
    size_t count = report->footprint.judged.part_count;
    int64_t bytes = sample && count ? report->footprint.judged.parts[count - 1].bytes : 0;
    return bytes >= large_unexplained_bytes && bytes > sample->bytes[GAUGE_DRIVER] / 2 ? bytes : 0;
}

bool peak_is_much_idle(const struct report *report) {
    const struct account *peak = &report->judged.peak;
    uint64_t bytes = peak->never_used_bytes;
    for (size_t i = 0; i < peak->saving_count; i++)
        if (!peak->savings[i].is_never_used && !saving_is_hindsight(&peak->savings[i]))
            bytes += peak->savings[i].saved_bytes;
    return peak->saving_count && bytes >= MUCH_IDLE_BYTES &&
           bytes >= report->totals.judged.peak_in_use_bytes / 4;
}

static bool leaves_doubt(const struct report *report) {
    for (size_t i = 0; i < report->pool_count; i++)
        if (!report->pools[i].is_seen && report->pools[i].peak_reserved_bytes)
            return true;
    for (size_t i = 0; i < report->site_count; i++)
        if (site_is_in_doubt(report, &report->sites[i]) ||
            report->sites[i].judged.standing == STANDING_GROWING ||
            site_may_be_lost(report, &report->sites[i]))
            return true;
    return report->unseen.count || large_unexplained_part(report);
}

static bool shows_a_fault(const struct report *report) {
    /* After a kill, nothing tells what was in use from what was forgotten. */
    enum standing worrying = report->reason == REASON_ABRUPT && report->process.exit_status != 0
                                 ? STANDING_IN_USE
                                 : STANDING_GROWING;
    for (size_t i = 0; i < report->site_count; i++)
        if (report->sites[i].judged.standing <= worrying)
            return true;
    for (size_t i = 0; i < report->finding_count; i++)
        if (report->findings[i].judged.matters)
            return true;
    return report->judged.unexplained_growth != GAUGE_COUNT;
}

void classify(struct report *report) {
    struct report_judgement *judged = &report->judged;
    find_still_held(report);
    classify_sites(report);
    sum_by_owner(report);
    for (size_t i = 0; i < report->finding_count; i++)
        report->findings[i].judged.matters = matters(report, &report->findings[i]);
    judged->unexplained_growth = find_unexplained_growth(report);
    judged->is_in_doubt = leaves_doubt(report);
    judged->is_incomplete = report->totals.dropped > 0;
    for (size_t i = 0; i < report->notice_count; i++)
        judged->is_incomplete |= notice_is_blind_spot(report->notices[i].type);
    judged->needs_attention = judged->is_incomplete || shows_a_fault(report);
}
