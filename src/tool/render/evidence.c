/* The sentence that backs a verdict. */
#include "tool/base/figures.h"
#include "tool/render/explain.h"

#include <math.h>

static const char *const sentences[] = {
    [NO_HISTORY] = "It has no history.",
    [MADE_ONCE] = "It allocated once.",
    [FIXED_SET] = "A library makes only a fixed set of these.",
    [FRAMEWORK_SET_UP] = "It rose, but no further than a framework's set-up may.",
    [ROSE_WITH_POOL] = "It rose along with the same pool's other stacks at this line.",
    [NOT_MEASURED] = "It could not be measured.",
    [RUN_TOO_SHORT] = "The run was too short to tell.",
    [STILL_WARMING_UP] = "It rose, but the program may still have been warming up.",
};

static const char *const endings[STILL_WARMING_UP] = {
    [LIKE_A_SWEEP] = "in a few large steps, and was then released, as in a trial of sizes",
    [TOO_FEW] = "in too few steps to tell a leak from a set-up",
    [LIKE_CHANCE] = "but no more steadily than chance would explain",
    [SLOWING] = "ever more slowly, as a cache does while it fills",
    [LIKE_LOADING] = "and little has run since: it may have been loading",
    [FADED] = "nearly all of it early on",
    [ROSE_EVENLY] = "evenly and to the end",
    [ROSE_LATELY] = "too lately to tell whether it will last",
    [LEVELLED_OFF] = "and then levelled off",
    [LIKE_WARM_UP] = "which a warm-up could explain",
};

static struct figure format_level(double level, enum measure measure) {
    uint64_t whole = (uint64_t)fmin(fmax(level, 0), 0x1p63);
    return measure == FLOOR_OF_COUNT ? format_count(whole) : format_bytes(whole);
}

static const char *say_work_after(struct report *report, const struct basis *basis) {
    if (basis->clock == CLOCK_EFFORT)
        return report_format(report, "%s of CPU time", format_duration(basis->work_after).text);
    return report_format(report, "%s more allocations %s",
                         format_level(basis->work_after, FLOOR_OF_COUNT).text,
                         basis->clock == CLOCK_OWN_EVENTS ? "here" : "elsewhere");
}

static const char *say_ending(struct report *report, const struct basis *basis,
                              bool was_reclaimed) {
    if (endings[basis->ground])
        return endings[basis->ground];
    if (basis->ground == PERHAPS_STOPPED)
        return report_format(report, "and then paused for %s: too little to say that it stopped",
                             say_work_after(report, basis));
    if (basis->ground == SET_UP)
        return report_format(report, "as a set-up does, and then stood still through %s",
                             say_work_after(report, basis));
    if (basis->ground == STOPPED)
        return report_format(report, "and then no further through %s",
                             say_work_after(report, basis));
    if (basis->was_released)
        return was_reclaimed ? "until the work ended and its context was destroyed"
                             : "until the work ended; only then was it released";
    return report_has_ended(report) ? "and was still rising when the work ended"
                                    : "and was still rising when the program last worked";
}

static const char *say_basis(struct report *report, const struct basis *basis, bool was_reclaimed) {
    static const char *const subjects[] = {[FLOOR_OF_BYTES] = "Its floor",
                                           [FLOOR_OF_COUNT] = "Its count",
                                           [CEILING_OF_BYTES] = "Its size"};
    if (sentences[basis->ground])
        return sentences[basis->ground];
    if (basis->ground == RELEASED_BATCH)
        return report_format(report, "It made a batch of up to %s, and released it again.",
                             format_level(basis->count, FLOOR_OF_COUNT).text);
    if (basis->ground < RELEASED_BATCH)
        return report_format(report, "Over %s allocations its floor %s.",
                             format_level(basis->count, FLOOR_OF_COUNT).text,
                             basis->ground == NEVER_ROSE ? "did not rise"
                                                         : "moved less than it swings");
    if (basis->ground == ROSE_LITTLE)
        return report_format(report, "Its floor rose by less than %s in %s.",
                             format_level(basis->to, basis->measure).text,
                             format_duration(basis->seconds).text);
    return report_format(report, "%s rose from %s to %s in %s, %s.",
                         basis->ground > NOT_MEASURED ? "It" : subjects[basis->measure],
                         format_level(basis->from, basis->measure).text,
                         format_level(basis->to, basis->measure).text,
                         format_duration(basis->seconds).text,
                         say_ending(report, basis, was_reclaimed));
}

void explain_trend(struct report *report, struct trend *trend, bool was_reclaimed) {
    trend->evidence = say_basis(report, &trend->basis, was_reclaimed);
    if (trend->basis.stacks)
        trend->evidence =
            report_format(report, "Spread over %s call stacks, and judged together. %s",
                          format_count(trend->basis.stacks).text, trend->evidence);
}
