#include "tool/trend/trend.h"

#include "shared/pile.h"
#include "tool/model/history.h"
#include "tool/model/sites.h"
#include "tool/trend/climb.h"

#include <math.h>

enum {
    /* A block is being extended if one allocation in this many makes it larger than ever. */
    EXTENDING_SHARE = 4,
    FEWEST_TO_WONDER = 3,
};

/* Less time than this gives no rate, and says nothing of the present. */
static const double LEAST_SECONDS = 0.01;
/* Blocks that come closer together than this were made back to back. */
static const double LEAST_GAP_SECONDS = 2e-5;
/* The pace at which a slow host or bus fills new blocks. */
static const double FILL_BYTES_PER_SECOND = 1e9;

static const struct {
    enum verdict verdict;
    enum conclusion conclusion;
} answers[] = {
    [NO_HISTORY] = {VERDICT_UNDECIDED, CONCLUSION_UNDECIDED},
    [MADE_ONCE] = {VERDICT_STEADY, CONCLUSION_NO_PILE},
    [NEVER_ROSE] = {VERDICT_STEADY, CONCLUSION_NO_PILE},
    [TOO_FEW_ROUNDS] = {VERDICT_UNDECIDED, CONCLUSION_UNDECIDED},
    [MADE_IN_ONE_GO] = {VERDICT_STEADY, CONCLUSION_SET_UP},
    [EXTENDED] = {VERDICT_LEVELLED, CONCLUSION_USED},
    [RECYCLES] = {VERDICT_LEVELLED, CONCLUSION_CACHE},
    [DRAINED] = {VERDICT_LEVELLED, CONCLUSION_CACHE},
    [USED_AGAIN] = {VERDICT_LEVELLED, CONCLUSION_USED},
    [USE_UNSEEN] = {VERDICT_UNDECIDED, CONCLUSION_UNDECIDED},
    [NEVER_USED_AGAIN] = {VERDICT_GROWING, CONCLUSION_LEAK},
    [STILL_RISING] = {VERDICT_GROWING, CONCLUSION_LEAK},
};

/* What a site's history adds to its pile. */
struct course {
    struct climb climb; /* of its count, up to its last rise */
    const struct bucket
        *halfway;        /* the last before that in which it was at half of its top or below */
    uint64_t low_events; /* after its last rise, at half of its top or below */
};

static struct course course_of(struct report *report, const struct site *site) {
    struct history history = history_in_one_row(report, &site->history);
    struct course course = {.halfway = history.buckets};
    struct level *levels = report_alloc(report, history.count, sizeof *levels);
    uint64_t half = site->pile.top.count / 2;
    size_t count = 0;
    for (const struct bucket *bucket = history.buckets; bucket < history.buckets + history.count;
         bucket++) {
        if (bucket->last > site->pile.last) {
            course.low_events += bucket->max_count <= half ? bucket->events : 0;
            continue;
        }
        levels[count++] = (struct level){(double)bucket->events, (double)bucket->min_count,
                                         (double)bucket->max_count};
        if (bucket->last_count <= half)
            course.halfway = bucket;
    }
    course.climb = climb_of(levels, count, (double)site->pile.top.count);
    return course;
}

static bool rose_to_the_end_of_work(const struct report *report, const struct pile *pile) {
    return rise_is_recent((double)pile->first_work, (double)pile->last_work, (double)report->work);
}

/* A backlog, as of a queue while its first kernel is compiled: the same loop went on without it.
 * Releasing the lower half of a pile takes half as many events as it has blocks. */
static bool has_drained(const struct pile *pile, struct course course) {
    return course.low_events > pile->top.count + 2 * (uint64_t)PILE_LEAST_ROUNDS;
}

/* A loop with no work between its allocations differs from a set-up only in going on. */
static bool is_rising_without_work(const struct report *report, const struct site *site) {
    const struct pile *pile = &site->pile;
    if (site->live.count + site->reclaimed.count <= pile->top.count / 2 ||
        pile->used_count > pile->unused.count)
        return false;
    if (report->reason == REASON_EXIT)
        return report->work == pile->last_work;
    double seconds = pile->last - pile->first;
    return report->reason == REASON_ALLOCATION_FAILURE
               ? report->work == pile->last_work
               : seconds >= LEAST_SECONDS && rise_is_recent(pile->first, pile->last, report->time);
}

/* Between the blocks the program did something that we cannot see, and it has not worked since.
 * Once the rise is long over, the time that filling them takes is explanation enough. */
static bool rose_amid_unseen_work(const struct report *report, const struct site *site) {
    const struct pile *pile = &site->pile;
    double making_seconds = 2 * site->call_seconds + LEAST_GAP_SECONDS * (double)pile->top.count;
    if (!rise_is_recent(pile->first, pile->last, report->time))
        making_seconds += (double)pile->top.bytes / FILL_BYTES_PER_SECOND;
    return pile->top.count >= PILE_LEAST_ROUNDS && report->work == pile->last_work &&
           !pile->used_count && pile->last - pile->first >= LEAST_SECONDS + making_seconds;
}

static enum ground ground_of_pile(const struct report *report, const struct site *site) {
    const struct pile *pile = &site->pile;
    if (pile->rounds < PILE_LEAST_ROUNDS) {
        if (is_rising_without_work(report, site))
            return STILL_RISING;
        if (rose_amid_unseen_work(report, site))
            return TOO_FEW_ROUNDS;
        return pile->rounds >= FEWEST_TO_WONDER && !pile->used_count ? TOO_FEW_ROUNDS
                                                                     : MADE_IN_ONE_GO;
    }
    /* A burst may make more blocks in one round than were watched. */
    uint64_t rounds = pile->teeth ? pile->teeth : pile->rounds;
    uint64_t seen = pile->used_count + pile->unused.count;
    uint64_t unseen = rounds > seen ? rounds - seen : 0;
    if (pile->unused.count > pile->used_count + unseen)
        return NEVER_USED_AGAIN;
    if (pile->used_count >= pile->unused.count && pile->used_count > 0)
        return USED_AGAIN;
    bool is_live = site->live.count > pile->top.count / 2;
    return is_live && report->reason != REASON_EXIT && rose_to_the_end_of_work(report, pile)
               ? STILL_RISING
               : USE_UNSEEN;
}

static enum ground ground_of(const struct report *report, const struct site *site,
                             struct course course) {
    const struct pile *pile = &site->pile;
    if (!pile->top.count)
        return NO_HISTORY;
    if (site->allocations <= 1)
        return MADE_ONCE;
    if (pile->teeth && !pile->is_recycling)
        return ground_of_pile(report, site);
    bool is_bounded = pile->evicted && (pile->is_recycling || !climb_is_rise(course.climb));
    if (has_drained(pile, course) && !is_bounded && site->live.count <= pile->top.count / 2)
        return DRAINED;
    if (pile->top.count >= PILE_LEAST_ROUNDS && !is_bounded)
        return ground_of_pile(report, site);
    if (pile->byte_rises >= pile->top.count + PILE_LEAST_ROUNDS &&
        pile->byte_rises >= site->allocations / EXTENDING_SHARE)
        return EXTENDED;
    if (pile->top.count >= PILE_LEAST_ROUNDS)
        return RECYCLES;
    bool has_only_risen = site->allocations == pile->top.count && pile->rounds >= FEWEST_TO_WONDER;
    return has_only_risen && pile->used_count <= pile->unused.count ? TOO_FEW_ROUNDS : NEVER_ROSE;
}

/* What is no leak may be growing all the same. */
static bool is_growing(const struct report *report, const struct site *site, enum ground ground) {
    if (ground == EXTENDED)
        return site->live.count && site->live.bytes >= site->pile.top.bytes / 2;
    if (ground == TOO_FEW_ROUNDS)
        return rose_amid_unseen_work(report, site);
    if (ground == USED_AGAIN && site->live.count <= site->pile.top.count / 2)
        return false;
    return (ground == USED_AGAIN || ground == USE_UNSEEN) &&
           rose_to_the_end_of_work(report, &site->pile);
}

static void set_rates(const struct site *site, struct course course, struct trend *trend) {
    const struct pile *pile = &site->pile;
    struct bucket from =
        course.halfway && !pile->teeth ? *course.halfway : (struct bucket){.last = pile->first};
    double until = trend->basis.ground == EXTENDED ? site_last_event(site) : pile->last;
    if (until - pile->first < LEAST_SECONDS || until <= from.last)
        return;
    struct amount top = pile->teeth ? pile_kept(pile) : pile->top;
    trend->bytes_per_second =
        fmax((double)top.bytes - (double)from.last_bytes, 0) / (until - from.last);
    trend->count_per_second =
        fmax((double)top.count - (double)from.last_count, 0) / (until - from.last);
}

struct trend trend_of_site(struct report *report, const struct site *site) {
    struct course course =
        site->pile.top.count >= PILE_LEAST_ROUNDS ? course_of(report, site) : (struct course){0};
    enum ground ground = ground_of(report, site, course);
    struct trend trend = {.verdict = answers[ground].verdict,
                          .conclusion = answers[ground].conclusion,
                          .limit = "",
                          .evidence = "",
                          .basis.ground = ground};
    if (is_growing(report, site, ground))
        trend.verdict = VERDICT_GROWING;
    if (trend.verdict == VERDICT_GROWING)
        set_rates(site, course, &trend);
    return trend;
}
