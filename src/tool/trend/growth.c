#include "tool/trend/growth.h"

#include <math.h>
#include <stdlib.h>

enum {
    SLICES = 16,     /* of the time in which the floor rose */
    MIN_SLICES = 4,  /* in which it must have risen */
    MIN_SAMPLES = 8, /* for the effort clock to show a shape */
};

/* A stall of a loop takes the time of many steps, but is brief and rare. */
enum { STALL_STEPS = 30, MAX_STALLS = 4 };
static const double MAX_STALL_SECONDS = 0.25;
static const double TIGHT_LOOP_SECONDS = 0.015;

/* An even rise has half of its gain in its second half, and a square root 29%. */
static const double KEPT_SHARE = 0.35, FADED_SHARE = 0.03;
/* It has a quarter of its gain in its last quarter. */
static const double PETERED_SHARE = 0.1;
/* After a warm-up, the last quarter must add this much of what the second did. */
static const double KEPT_AFTER_WARM_UP = 0.7;

/* A rise may still be going on after twice its longest pause, or this share of its length. */
static const double PAUSES = 2, OWN_SHARE = 0.08, OTHERS_SHARE = 0.15, EFFORT_SHARE = 0.2;
static const double MIN_EFFORT_SECONDS = 0.02, MIN_USE_SECONDS = 0.001, LONG_WAIT_SECONDS = 0.25;
/* It has stopped after this many times as long. */
static const double CLEARLY = 1.75;

/* Under this share of a core, a program may be polling for work, or doing a little. */
static const double QUIET_SHARE = 0.02;

static double others_at(const struct subject *subject, double time) {
    return tally_at(&subject->workload->creations, time) - tally_at(&subject->own_creations, time);
}

static double reading(const struct subject *subject, const struct stair *stair, enum clock clock) {
    switch (clock) {
    case CLOCK_OWN_EVENTS:
        return stair->creations;
    case CLOCK_OTHER_SITES:
        return others_at(subject, stair->first);
    case CLOCK_EFFORT:
        return tally_interpolated(&subject->workload->effort, stair->first);
    default:
        return stair->first;
    }
}

static double length_on(const struct subject *subject, const struct staircase *staircase,
                        enum clock clock) {
    return reading(subject, top_stair(staircase), clock) -
           reading(subject, staircase->stairs, clock);
}

static enum pace pace_on(const struct subject *subject, const struct staircase *staircase,
                         enum clock clock) {
    const struct stair *stairs = staircase->stairs;
    double start = reading(subject, stairs, clock);
    double length = length_on(subject, staircase, clock);
    if (!(length > 0))
        return PACE_SPORADIC;
    double quarters[4] = {0};
    unsigned slices = 1;
    for (size_t i = 1; i < staircase->count; i++) {
        double place = (reading(subject, &stairs[i], clock) - start) / length;
        int slice = (int)fmin(fmax(place * SLICES, 0), SLICES - 1);
        slices |= 1U << slice;
        quarters[slice * 4 / SLICES] += stairs[i].level - stairs[i - 1].level;
    }
    double gain = top_stair(staircase)->level - stairs->level;
    double late = quarters[2] + quarters[3];
    bool peters_out = staircase->count >= SLICES && quarters[3] < PETERED_SHARE * gain;
    if (__builtin_popcount(slices) >= MIN_SLICES && late >= KEPT_SHARE * gain && !peters_out)
        return PACE_KEPT;
    if (__builtin_popcount(slices >> (SLICES / 4)) >= SLICES / 2 && late > 2 * staircase->noise &&
        fmin(quarters[2], quarters[3]) >= KEPT_AFTER_WARM_UP * quarters[1])
        return PACE_KEPT;
    if (late <=
        fmax(FADED_SHARE * (top_stair(staircase)->level - staircase->base.level), staircase->noise))
        return PACE_FADING;
    return __builtin_popcount(slices) < MIN_SLICES ? PACE_SPORADIC : PACE_SLOWING;
}

static enum pace better(enum pace a, enum pace b) {
    return a > b ? a : b;
}

/* In a loop that does nothing else and is over at once, the wall clock shows only the machine's
 * jitter. A cache is told from it by the pauses between its last objects. */
static bool is_tight_loop(const struct subject *subject, const struct staircase *staircase) {
    struct staircase end = *staircase;
    end.count = staircase->count / 4;
    end.stairs += staircase->count - end.count;
    return staircase->count >= SLICES && !growth_is_interleaved(subject, staircase) &&
           length_on(subject, staircase, CLOCK_WALL) < TIGHT_LOOP_SECONDS &&
           growth_spacing(subject, &end) < BACK_TO_BACK_SECONDS;
}

enum pace growth_pace(const struct subject *subject, const struct staircase *staircase) {
    if (subject->cycles)
        return pace_on(subject, staircase, CLOCK_OWN_EVENTS);
    enum pace pace = pace_on(subject, staircase, CLOCK_WALL);
    if (is_tight_loop(subject, staircase))
        pace = better(pace, pace_on(subject, staircase, CLOCK_OWN_EVENTS));
    if (growth_is_interleaved(subject, staircase))
        pace = better(pace, pace_on(subject, staircase, CLOCK_OTHER_SITES));
    if (tally_points_between(&subject->workload->effort, staircase->stairs->first,
                             top_stair(staircase)->first) >= MIN_SAMPLES)
        pace = better(pace, pace_on(subject, staircase, CLOCK_EFFORT));
    return pace;
}

bool growth_is_interleaved(const struct subject *subject, const struct staircase *staircase) {
    double kept = top_stair(staircase)->count - staircase->stairs->count;
    return subject->cycles ||
           length_on(subject, staircase, CLOCK_OTHER_SITES) >= fmax(LOOP_CREATIONS, 0.8 * kept);
}

/* How far `clock` may run on after the last stair before the rise is in doubt. */
static double patience(const struct subject *subject, const struct staircase *staircase,
                       enum clock clock, double share) {
    double longest = 0;
    for (size_t i = 1; i < staircase->count; i++)
        longest = fmax(longest, reading(subject, &staircase->stairs[i], clock) -
                                    reading(subject, &staircase->stairs[i - 1], clock));
    return fmax(PAUSES * longest, share * length_on(subject, staircase, clock));
}

static void weigh(struct sequel *sequel, enum clock clock, double amount, double ratio) {
    struct sequel seen = {SEQUEL_NONE, clock, amount};
    if (ratio > 1)
        seen.kind = ratio > CLEARLY ? SEQUEL_WORK : SEQUEL_UNCLEAR;
    if (seen.kind > sequel->kind)
        *sequel = seen;
}

/* Other sites show work only if they went on for some time too: an epilogue is no work. */
static void weigh_other_sites(const struct subject *subject, const struct staircase *staircase,
                              struct sequel *sequel) {
    const struct tally *creations = &subject->workload->creations;
    double stop = top_stair(staircase)->last;
    double amount = others_at(subject, INFINITY) - others_at(subject, stop);
    double seconds = tally_time_of(creations, tally_at(creations, INFINITY)) - stop;
    double allowed = patience(subject, staircase, CLOCK_OTHER_SITES, OTHERS_SHARE);
    double allowed_seconds = OTHERS_SHARE * (stop - staircase->stairs->first);
    double ratio = amount / fmax(allowed, LOOP_CREATIONS / 2.0);
    /* Half as much again of the loop that the rise was part of is no epilogue, however quick. */
    double middle = (staircase->stairs->first + stop) / 2;
    bool is_same_loop = tally_at(&subject->workload->loops, middle) >= stop + seconds &&
                        amount >= length_on(subject, staircase, CLOCK_OTHER_SITES) / 2;
    weigh(sequel, CLOCK_OTHER_SITES, amount,
          is_same_loop ? ratio : fmin(ratio, seconds / allowed_seconds));
}

static void weigh_effort(const struct subject *subject, const struct staircase *staircase,
                         struct sequel *sequel) {
    const struct workload *workload = subject->workload;
    const struct series *series = &subject->series;
    double start = staircase->stairs->first;
    double stop = top_stair(staircase)->last;
    /* To release the site's own objects may take as long as it took to make them. */
    double own = fmin(series->teardown_end, workload->end) - series->teardown_start;
    double teardown =
        tally_at(&workload->teardown, workload->end) - tally_at(&workload->teardown, stop);
    double cpu = tally_gain_after(&workload->cpu, stop, workload->end);
    double effort = tally_gain_after(&workload->effort, stop, workload->end);
    /* On a loaded machine the teardown's CPU time is spread out, as all of it is. */
    teardown *= cpu > 0 ? fmax(effort / cpu, 1) : 1;
    effort -= fmax(fmax(teardown, fmin(own, stop - start)), 0);
    double ratio =
        effort / (MIN_EFFORT_SECONDS + patience(subject, staircase, CLOCK_EFFORT, EFFORT_SHARE));

    double share = cpu / (workload->end - stop);
    double share_before = tally_gain_after(&workload->cpu, start, stop) / (stop - start);
    if (share < QUIET_SHARE && !(share > share_before / 2)) {
        bool was_sampled = tally_points_between(&workload->cpu, start, stop) >= 2;
        ratio = fmin(ratio, was_sampled && share < share_before / 10 ? 1 : CLEARLY);
    }
    weigh(sequel, CLOCK_EFFORT, cpu, ratio);
}

struct sequel growth_sequel(const struct subject *subject, const struct staircase *staircase) {
    struct sequel sequel = {SEQUEL_NONE, CLOCK_WALL, 0};
    double allowed = patience(subject, staircase, CLOCK_OWN_EVENTS, OWN_SHARE);
    weigh(&sequel, CLOCK_OWN_EVENTS, staircase->creations_after,
          staircase->creations_after / fmax(allowed, 2));
    weigh_other_sites(subject, staircase, &sequel);
    /* Nobody stocks up on OpenCL events: what follows them is the wait for their commands. */
    const struct site *site = subject->site;
    if (!(api_traits[site->gpu_api].commands_make_events && site->kind == KIND_EVENT &&
          !subject->series.torn_down.count))
        weigh_effort(subject, staircase, &sequel);
    return sequel;
}

bool growth_was_put_to_work(const struct subject *subject, const struct staircase *staircase) {
    const struct workload *workload = subject->workload;
    double stop = top_stair(staircase)->last;
    double end = subject->series.teardown_start;
    /* An interpreter releases things in the course of its exit, not before. And after a long wait
     * the samples are too far apart to tell the teardown from work just before it. */
    if (workload->is_interpreted || end - stop > LONG_WAIT_SECONDS)
        end = fmin(end, workload->end);
    return tally_gain_after(&workload->effort, stop, end) >
           MIN_USE_SECONDS + patience(subject, staircase, CLOCK_WALL, EFFORT_SHARE);
}

static int by_value(const void *left, const void *right) {
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

double growth_spacing(const struct subject *subject, const struct staircase *staircase) {
    double *spacings = report_alloc(subject->scratch, staircase->count, sizeof *spacings);
    size_t count = staircase->count - 1;
    for (size_t i = 0; i < count; i++) {
        const struct stair *stair = &staircase->stairs[i];
        double made = fmax(stair[1].creations - stair->creations, 1);
        spacings[i] = fmax((stair[1].first - stair->first) / made, 0);
    }
    qsort(spacings, count, sizeof *spacings, by_value);
    return spacings[count / 2];
}

bool growth_skip_pause(struct staircase *staircase) {
    const struct stair *top = top_stair(staircase);
    double longest_later = 0;
    size_t resumed = 0;
    for (size_t i = staircase->count - 1; i > 0; i--) {
        const struct stair *stair = &staircase->stairs[i];
        double pause = stair->first - stair[-1].first;
        if (stair != top && pause > 4 * longest_later && pause > (top->first - stair->first) / 4)
            resumed = i;
        longest_later = fmax(longest_later, pause);
    }
    if (!resumed)
        return false;
    staircase->base = staircase->stairs[resumed - 1];
    staircase->stairs += resumed;
    staircase->count -= resumed;
    return true;
}

bool growth_remove_stalls(const struct subject *subject, struct staircase *staircase) {
    if (staircase->count < SLICES || growth_is_interleaved(subject, staircase))
        return false;
    const struct stair *old = staircase->stairs;
    struct stair *stairs = report_alloc(subject->scratch, staircase->count, sizeof *stairs);
    double spacing = growth_spacing(subject, staircase);
    double shift = 0;
    size_t stalls = 0;
    for (size_t i = staircase->count; i-- > 0;) {
        stairs[i] = old[i];
        stairs[i].first += shift;
        stairs[i].last += shift;
        double usual = i ? spacing * (old[i].creations - old[i - 1].creations) : 0;
        double taken = i ? old[i].first - old[i - 1].first : 0;
        bool goes_on = i + 1 < staircase->count;
        if (goes_on && taken > usual + STALL_STEPS * spacing && taken < usual + MAX_STALL_SECONDS) {
            shift += taken - usual;
            stalls++;
        }
    }
    staircase->stairs = stairs;
    return stalls && stalls <= MAX_STALLS;
}

void growth_rates(const struct staircase *staircase, struct trend *trend) {
    const struct stair *top = top_stair(staircase);
    const struct stair *from = staircase->count > 1 ? staircase->stairs : &staircase->base;
    double middle = (from->first + top->first) / 2;
    for (const struct stair *stair = staircase->stairs; stair < top; stair++)
        if (stair->first <= middle)
            from = stair;
    double seconds = top->first - from->first;
    if (seconds > 0 && isfinite((top->bytes + top->count) / seconds)) {
        trend->bytes_per_second = (top->bytes - from->bytes) / seconds;
        trend->count_per_second = (top->count - from->count) / seconds;
    }
}
