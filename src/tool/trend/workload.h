/* Clocks that stand still while the program is idle. Times are the report's seconds. */
#pragma once

#include "tool/trend/trend.h"

/* A quantity that never falls, known at some times. */
struct tally {
    struct tally_point {
        double time, value;
    } * points;
    size_t count;
};

struct workload {
    struct tally cpu;       /* CPU seconds */
    struct tally effort;    /* seconds in which the program was busy */
    struct tally creations; /* at the sites that run in a loop */
    struct tally teardown;  /* seconds spent on the releases that end the sites' histories */
    /* Until when the sites that have begun by some time go on: all that run in a loop, and those of
     * them that release what they make. */
    struct tally loops, temporaries;
    double end; /* of the work: the report's time, less the program's shutdown */
    bool is_interpreted;
};

/* A site that has made this many objects runs in a loop. */
enum { LOOP_CREATIONS = 8 };

/* How many of a bucket's events were creations. `before` is the bucket before it, or NULL. */
double bucket_creations(const struct bucket *bucket, const struct bucket *before);

/* The creations of one history, each counted at the start of its bucket, as `creations` has them:
 * none if it does not run in a loop. */
struct tally tally_of_creations(struct report *report, const struct history *history);

/* The value at the last point up to `time`; 0 before the first. */
double tally_at(const struct tally *tally, double time);

/* The same, but on a straight line between the points. */
double tally_interpolated(const struct tally *tally, double time);

/* How many points lie in (from, to]. */
size_t tally_points_between(const struct tally *tally, double from, double to);

/* When the tally first reached `value`. */
double tally_time_of(const struct tally *tally, double value);

/* What the tally gained from `from` to `to`. The program changed its ways at `from`, so the part of
 * a sampling interval that follows it is taken to be like the next interval. */
double tally_gain_after(const struct tally *tally, double from, double to);

/* Whether so little CPU time in so many seconds is only background CPU use. */
bool is_idle(double cpu_seconds, double seconds);
