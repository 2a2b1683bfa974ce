/* The shape of one history, without regard to the rest of the program: where its floor rose, and
 * whether by more than chance would explain. */
#pragma once

#include "tool/model/model.h"

/* A history as one row of buckets: coarse ones, then the fine ones of its end. */
struct series {
    const struct bucket *buckets;
    size_t count;
    /* The releases that end the history, once series_cut_teardown has taken them off. */
    struct amount torn_down;
    double teardown_start, teardown_end;
};

struct series series_of(struct report *report, const struct history *history);
void series_cut_teardown(struct series *series);

/* A window of events in which the measure stood at `level` or above, and never went lower again. */
struct stair {
    double first, last; /* times */
    double creations;   /* the site's own, before the window */
    double level;
    double bytes, count;
};

struct staircase {
    struct stair base;    /* the first window */
    struct stair *stairs; /* the later ones that are higher than all before them */
    size_t count;
    double noise;           /* the deepest that the windows' levels ever fell */
    double creations_after; /* the site's own, after the last stair */
    bool is_significant;    /* chance does not explain it */
};

/* The staircase of the buckets from `from` on, in the finest windows that make it significant. */
struct staircase staircase_of(struct report *report, const struct series *series, size_t from,
                              enum measure measure);

/* The most that the site is known to have given back at once. */
double series_deepest_fall(const struct series *series, enum measure measure);

/* The first bucket that lies wholly within the last `share` of the events. */
size_t series_tail_start(const struct series *series, double share);

/* Of the buckets in [from, to). */
double series_events(const struct series *series, size_t from, size_t to);
double series_creations(const struct series *series, size_t from, size_t to);
double series_level(const struct series *series, size_t from, size_t to, enum measure measure);
