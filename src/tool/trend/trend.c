/* The verdict for a site. */
#include "tool/trend/trend.h"

#include "tool/trend/growth.h"

#include <math.h>

enum {
    FEW_BUFFERS = 4, /* a site that never holds more may be one buffer and its successor */
    MIN_STAIRS = 4,
    /* How many objects make a leak, where nothing else shows that the site is in a loop. */
    MIN_SPACED_OBJECTS = 5,
    MIN_OBJECTS = 10,
    MIN_OBJECTS_BEFORE_A_WAIT = 16,
    MAX_LOADED_OBJECTS = 4096,
};

/* Seconds between objects: further apart than a set-up makes them. */
static const double SPACED_SECONDS = 0.1;
/* A rise that is over sooner says nothing of the rate at which it would go on. */
static const double MIN_RATE_SECONDS = 0.01;
static const double SWEEP_FACTOR = 1.3;
/* Of the time that the loop after it runs for. */
static const double SET_UP_SHARE = 0.1;
static const double MAX_LOADING_SECONDS = 300, MIN_WAIT_SECONDS = 0.05;
/* Of one core: a program that is loading keeps at least this busy. */
static const double LOADING_SHARE = 0.25;

struct judgement {
    enum ground ground;
    enum measure measure;
    struct staircase staircase;
    struct sequel sequel;
};

static double gain_of(const struct staircase *staircase) {
    return staircase->count ? top_stair(staircase)->level - staircase->base.level : 0;
}

static double objects_of(const struct judgement *judgement) {
    const struct staircase *staircase = &judgement->staircase;
    const struct stair *top = top_stair(staircase);
    double kept = top->count - staircase->base.count;
    return 1 + (kept > 0 ? kept : top->creations - staircase->base.creations);
}

static bool has_many_sizes(const struct subject *subject) {
    return subject->site->smallest_bytes != subject->site->largest_bytes;
}

/* Whether the teardown took back most of the rise. */
static bool was_released(const struct subject *subject, const struct judgement *judgement) {
    const struct history *history = &subject->site->history;
    const struct bucket *end = &history->buckets[history->count - 1];
    uint64_t left = judgement->measure == FLOOR_OF_COUNT ? end->last_count : end->last_bytes;
    return subject->series.torn_down.count &&
           (double)left < top_stair(&judgement->staircase)->level / 2;
}

/* Weights that are loaded and then wait for requests look like a leak that is followed by idleness.
 * But loading is brief and busy, and it makes few objects, or objects of many sizes. */
static bool is_like_loading(const struct subject *subject, const struct judgement *judgement) {
    const struct staircase *staircase = &judgement->staircase;
    double start = staircase->base.first;
    double stop = top_stair(staircase)->last;
    double objects = objects_of(judgement);
    /* A pool's first step makes many sizes too, and the steps that follow may hide in an exit. */
    bool may_be_first_step = has_many_sizes(subject) && subject->site->judged.owner == OWNER_POOL;
    double wait = (may_be_first_step ? 0.5 : 2) * (stop - start);
    bool busy =
        growth_spacing(subject, staircase) < BACK_TO_BACK_SECONDS ||
        tally_gain_after(&subject->workload->cpu, start, stop) >= LOADING_SHARE * (stop - start);
    return !subject->cycles && judgement->measure != CEILING_OF_BYTES && busy &&
           stop - start < MAX_LOADING_SECONDS &&
           subject->report->time - stop > fmax(wait, MIN_WAIT_SECONDS) &&
           objects < (has_many_sizes(subject) ? MAX_LOADED_OBJECTS : MIN_OBJECTS_BEFORE_A_WAIT);
}

/* A benchmark that tries one size after another multiplies them, and keeps none. */
static bool is_like_a_sweep(const struct subject *subject, const struct staircase *staircase) {
    const struct stair *top = top_stair(staircase);
    const struct stair *before = staircase->count > 1 ? top - 1 : &staircase->base;
    return subject->most_live <= FEW_BUFFERS &&
           (staircase->count < MIN_OBJECTS || top->level > SWEEP_FACTOR * before->level);
}

static bool is_back_to_back(const struct subject *subject, const struct judgement *judgement) {
    /* The site's time in the driver includes that of its teardown, which may be the larger part. */
    double call_seconds = subject->site->call_seconds;
    double teardown = subject->series.teardown_end - subject->series.teardown_start;
    double in_calls = fmax(call_seconds - teardown, call_seconds / 3) / objects_of(judgement);
    return growth_spacing(subject, &judgement->staircase) <
           fmax(BACK_TO_BACK_SECONDS, 1.5 * in_calls);
}

/* What the program released in the end is a fault only if it piled up in the course of real work,
 * and was not then put to work. */
static bool is_mere_batch(const struct subject *subject, const struct judgement *judgement) {
    const struct staircase *staircase = &judgement->staircase;
    if (objects_of(judgement) < MIN_OBJECTS_BEFORE_A_WAIT ||
        growth_was_put_to_work(subject, staircase))
        return true;
    double middle = (staircase->base.first + top_stair(staircase)->last) / 2;
    bool is_in_a_loop = growth_is_interleaved(subject, staircase) &&
                        tally_at(&subject->workload->temporaries, middle) > middle;
    return !subject->cycles && !is_in_a_loop && is_back_to_back(subject, judgement);
}

/* Weights are made in one go, before the work begins. A cache or a pool fills in its course. */
static bool is_set_up(const struct subject *subject, const struct judgement *judgement) {
    const struct tally *loops = &subject->workload->loops;
    double stop = top_stair(&judgement->staircase)->last;
    double length = stop - judgement->staircase.base.first;
    double work_after = tally_at(loops, INFINITY) - stop;
    bool work_had_begun = judgement->sequel.clock == CLOCK_OTHER_SITES &&
                          tally_at(loops, stop) - stop > work_after / 4;
    if (subject->cycles || judgement->measure == CEILING_OF_BYTES || work_had_begun)
        return false;
    return is_back_to_back(subject, judgement) || length < SET_UP_SHARE * work_after;
}

static bool has_enough_objects(const struct subject *subject, const struct judgement *judgement) {
    const struct staircase *staircase = &judgement->staircase;
    bool in_a_loop = growth_is_interleaved(subject, staircase) ||
                     judgement->measure == CEILING_OF_BYTES ||
                     growth_spacing(subject, staircase) >= SPACED_SECONDS;
    return staircase->count >= MIN_STAIRS &&
           objects_of(judgement) >= (in_a_loop ? MIN_SPACED_OBJECTS : MIN_OBJECTS);
}

static enum ground find_ground(const struct subject *subject, struct judgement *judgement) {
    const struct staircase *staircase = &judgement->staircase;
    if (!staircase->count)
        return NEVER_ROSE;
    if (!staircase->is_significant &&
        gain_of(staircase) <= series_deepest_fall(&subject->series, judgement->measure))
        return WITHIN_ITS_SWING;
    judgement->sequel = growth_sequel(subject, staircase);
    if (judgement->sequel.kind == SEQUEL_WORK)
        return is_set_up(subject, judgement) ? SET_UP : STOPPED;
    if (was_released(subject, judgement) && !subject->site->reclaimed.count) {
        if (is_like_a_sweep(subject, staircase))
            return LIKE_A_SWEEP;
        if (is_mere_batch(subject, judgement))
            return RELEASED_BATCH;
    }
    enum pace pace = growth_pace(subject, staircase);
    if (pace == PACE_FADING)
        return FADED;
    if (!has_enough_objects(subject, judgement) || pace == PACE_SPORADIC)
        return TOO_FEW;
    if (!staircase->is_significant)
        return LIKE_CHANCE;
    if (pace == PACE_SLOWING)
        return SLOWING;
    if (judgement->sequel.kind == SEQUEL_UNCLEAR)
        return PERHAPS_STOPPED;
    return is_like_loading(subject, judgement) ? LIKE_LOADING : STILL_RISING;
}

/* Gives a rise two more chances: without its stalls, and from where it began anew after a pause. */
static struct judgement judge_staircase(const struct subject *subject, struct staircase staircase,
                                        enum measure measure) {
    struct judgement whole = {.measure = measure, .staircase = staircase};
    whole.ground = find_ground(subject, &whole);
    struct judgement part = whole;
    if (whole.ground != STILL_RISING && staircase.is_significant &&
        growth_remove_stalls(subject, &part.staircase) &&
        find_ground(subject, &part) == STILL_RISING)
        whole.ground = STILL_RISING;
    part = whole;
    while (part.ground != STILL_RISING && part.ground != LIKE_LOADING && staircase.is_significant &&
           part.staircase.count && growth_skip_pause(&part.staircase) &&
           gain_of(&part.staircase) > 2 * staircase.noise && objects_of(&part) >= MIN_OBJECTS)
        part.ground = find_ground(subject, &part);
    return part.ground == STILL_RISING ? part : whole;
}

/* Whether the rise from bucket `from` on is a new thing: not the last tooth of a saw, nor the tail
 * of a rise that is dying away. */
static bool is_fresh_rise(const struct series *series, size_t from, double share,
                          const struct staircase *staircase, enum measure measure) {
    double gain = gain_of(staircase);
    if (!staircase->is_significant ||
        (share < 0.75 && gain <= 2 * series_deepest_fall(series, measure)))
        return false;
    size_t earlier = series_tail_start(series, fmin(4 * share, 1));
    if (earlier >= from)
        earlier = from - 1;
    size_t middle = (earlier + from + 1) / 2;
    double gain_before = staircase->base.level - series_level(series, earlier, middle, measure);
    return gain / series_events(series, from, series->count) >=
           1.5 * gain_before / series_events(series, earlier, from);
}

/* Looks at the whole history, and then at ever shorter ends of it, for a leak that starts late. */
static struct judgement judge_measure(const struct subject *subject, enum measure measure) {
    const struct series *series = &subject->series;
    /* Most busy sites make only temporaries, and need no search. */
    if (measure != CEILING_OF_BYTES && series->count >= MIN_OBJECTS &&
        series_level(series, series->count - 2, series->count, measure) == 0)
        return (struct judgement){.ground = NEVER_ROSE, .measure = measure};
    struct judgement whole =
        judge_staircase(subject, staircase_of(subject->scratch, series, 0, measure), measure);
    size_t previous = 0;
    double share = 0.75;
    while (whole.ground != STILL_RISING && whole.ground != LIKE_LOADING) {
        size_t from = series_tail_start(series, share);
        if (series->count - from <= MIN_STAIRS)
            break;
        if (from != previous) {
            struct staircase staircase = staircase_of(subject->scratch, series, from, measure);
            if (is_fresh_rise(series, from, share, &staircase, measure)) {
                struct judgement end = judge_staircase(subject, staircase, measure);
                if (end.ground == STILL_RISING)
                    return end;
            }
        }
        previous = from;
        share *= 2.0 / 3;
    }
    return whole;
}

static struct subject subject_of(struct report *report, const struct workload *workload,
                                 const struct site *site) {
    struct report *scratch = report_new();
    struct subject subject = {
        .report = report,
        .scratch = scratch,
        .workload = workload,
        .site = site,
        .series = series_of(scratch, &site->history),
        .own_creations = tally_of_creations(scratch, &site->history),
    };
    struct series *series = &subject.series;
    for (size_t i = 0; i < series->count; i++)
        if (series->buckets[i].max_count > subject.most_live)
            subject.most_live = series->buckets[i].max_count;
    if (report_has_ended(report))
        series_cut_teardown(series);
    double creations = series_creations(series, 0, series->count);
    double releases = series_events(series, 0, series->count) - creations;
    subject.cycles = subject.most_live > FEW_BUFFERS && releases >= creations / 4;
    return subject;
}

static struct judgement judge_subject(const struct subject *subject) {
    bool has_bytes = series_level(&subject->series, 0, subject->series.count, CEILING_OF_BYTES) > 0;
    struct judgement best = judge_measure(subject, has_bytes ? FLOOR_OF_BYTES : FLOOR_OF_COUNT);
    if (best.ground == STILL_RISING || !has_bytes || !has_many_sizes(subject))
        return best;
    struct judgement other = judge_measure(
        subject, subject->most_live > FEW_BUFFERS ? FLOOR_OF_COUNT : CEILING_OF_BYTES);
    return other.staircase.is_significant && other.ground > best.ground ? other : best;
}

static struct basis basis_of(const struct subject *subject, const struct judgement *judgement,
                             double creations) {
    struct basis basis = {.ground = judgement->ground,
                          .measure = judgement->measure,
                          .count = judgement->ground == RELEASED_BATCH ? (double)subject->most_live
                                                                       : creations};
    if (judgement->ground <= RELEASED_BATCH)
        return basis;
    const struct staircase *staircase = &judgement->staircase;
    basis.from = staircase->base.level;
    basis.to = top_stair(staircase)->level;
    basis.seconds = top_stair(staircase)->last -
                    (staircase->count > 1 ? staircase->stairs->first : staircase->base.first);
    basis.clock = judgement->sequel.clock;
    basis.work_after = judgement->sequel.amount;
    basis.was_released = was_released(subject, judgement);
    return basis;
}

static enum verdict verdict_of(const struct judgement *judgement) {
    switch (judgement->ground) {
    case NEVER_ROSE:
    case WITHIN_ITS_SWING:
    case RELEASED_BATCH:
    case SET_UP:
        return VERDICT_STEADY;
    case FADED:
    case STOPPED:
        return objects_of(judgement) > 2 ? VERDICT_LEVELLED : VERDICT_STEADY;
    case STILL_RISING:
        return VERDICT_GROWING;
    default:
        return VERDICT_UNDECIDED;
    }
}

struct trend trend_of_site(struct report *report, const struct workload *workload,
                           const struct site *site) {
    struct trend trend = {.limit = "", .evidence = ""};
    if (!site->history.count)
        return trend;
    struct series whole = {.buckets = site->history.buckets, .count = site->history.count};
    double creations = series_creations(&whole, 0, whole.count);
    if (creations <= 1) {
        trend.verdict = VERDICT_STEADY;
        trend.basis.ground = MADE_ONCE;
        return trend;
    }

    struct subject subject = subject_of(report, workload, site);
    struct judgement judgement = judge_subject(&subject);
    trend.verdict = verdict_of(&judgement);
    trend.basis = basis_of(&subject, &judgement, creations);
    if (trend.verdict != VERDICT_STEADY && trend.basis.seconds >= MIN_RATE_SECONDS)
        growth_rates(&judgement.staircase, &trend);
    report_free(subject.scratch);
    return trend;
}

bool trend_freed_at_shutdown(struct report *report, const struct workload *workload,
                             const struct site *site, struct amount *released) {
    if (!site->history.count || !report_has_ended(report))
        return false;
    struct subject subject = subject_of(report, workload, site);
    bool was_freed = false;
    if (subject.series.torn_down.count) {
        struct judgement judgement = judge_subject(&subject);
        was_freed = judgement.ground == STILL_RISING && was_released(&subject, &judgement);
        *released = subject.series.torn_down;
    }
    report_free(subject.scratch);
    return was_freed;
}
