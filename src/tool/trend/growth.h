/* A rise of a site's floor, set against the program's work: did it keep pace, and did it stop? */
#pragma once

#include "tool/trend/floor.h"
#include "tool/trend/workload.h"

/* A site, as it is judged. */
struct subject {
    struct report *report;
    struct report *scratch; /* an arena for the working, which is far larger than the verdict */
    const struct workload *workload;
    const struct site *site;
    struct series series;
    struct tally own_creations; /* its part of the workload's */
    uint64_t most_live;
    bool cycles; /* it releases much of what it makes, so its own events measure its work */
};

enum pace {
    PACE_SPORADIC, /* a few steps, or a few bursts */
    PACE_FADING,   /* next to nothing was added in the second half */
    PACE_SLOWING,
    PACE_KEPT,
};

/* What the program did after the last stair. */
struct sequel {
    enum { SEQUEL_NONE, SEQUEL_UNCLEAR, SEQUEL_WORK } kind;
    enum clock clock; /* that shows the most work */
    double amount;    /* on that clock */
};

/* Objects that are closer than this have no work between them. */
#define BACK_TO_BACK_SECONDS 20e-6

/* Each of these needs a staircase with a stair. */

/* The best pace that any clock shows: traffic that ebbs slows a leak only on the wall clock. */
enum pace growth_pace(const struct subject *subject, const struct staircase *staircase);

struct sequel growth_sequel(const struct subject *subject, const struct staircase *staircase);

/* Whether the site or another ran in a loop, making more than was kept, while the floor rose. */
bool growth_is_interleaved(const struct subject *subject, const struct staircase *staircase);

/* Whether the program was busy for a while between the last stair and the site's teardown. */
bool growth_was_put_to_work(const struct subject *subject, const struct staircase *staircase);

/* The median of the seconds from one kept object to the next. */
double growth_spacing(const struct subject *subject, const struct staircase *staircase);

/* Drops the stairs before a pause that dwarfs all later ones. Returns false if there is none. */
bool growth_skip_pause(struct staircase *staircase);

/* Gives the staircase new stairs, as they would be had the scheduler not held up an even loop a
 * few times. The last keeps its time. Returns false if it has no such stalls. */
bool growth_remove_stalls(const struct subject *subject, struct staircase *staircase);

/* Fills in the rates: those of the second half, which say best what comes next. */
void growth_rates(const struct staircase *staircase, struct trend *trend);

static inline const struct stair *top_stair(const struct staircase *staircase) {
    return &staircase->stairs[staircase->count - 1];
}
