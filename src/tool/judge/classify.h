/* How much each site and finding matters. The gate and every output go by this, so they agree. */
#pragma once

#include "tool/model/model.h"

/* Worst first. */
enum standing {
    STANDING_GROWING,    /* also when it was released at the end, and also a pool's reserve */
    STANDING_UNRELEASED, /* the user's, and live when nothing should be: at exit, or since a mark */
    STANDING_IN_USE,     /* the user's, and live in a program that had not finished */
    STANDING_APART,      /* a runtime's, a pool's or a framework's, or kept on purpose */
    STANDING_SUPPRESSED,
    STANDING_RELEASED,
};

/* A site that is merely held stands as its holder does. */
enum standing site_standing(const struct report *report, const struct site *site);

/* Whether the program has let go of all that is live at the site, and only holders keep it. */
bool site_is_merely_held(const struct site *site);

/* The site itself, or if that is merely held, the one whose handles the program has not released.
 */
const struct site *site_to_blame(const struct report *report, const struct site *site);

/* What is live at a site and not kept on purpose. */
struct amount site_unreleased(const struct site *site);

/* Whether a finding is worth interrupting the user for. Churn or a late release that costs little
 * is not, nor a hold in a running program, nor a failed allocation from which a pool recovered. */
bool finding_matters(const struct report *report, const struct finding *finding);

/* The sampled figure that grows although the tracked memory does not explain it, or GAUGE_COUNT. */
enum gauge unexplained_growth(const struct report *report);

/* The latest sample that has a figure for the gauge, or NULL. */
const struct sample *latest_sample(const struct report *report, enum gauge gauge);

static inline void amount_add(struct amount *sum, struct amount part) {
    sum->bytes += part.bytes;
    sum->count += part.count;
}
