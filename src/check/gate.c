#include "check/gate.h"

#include <inttypes.h>
#include <string.h>

bool gate_site_fails(const struct site *site, enum fail_on check) {
    if (site->suppressed || site->owner == OWNER_RUNTIME || site->owner == OWNER_KEPT)
        return false;
    /* A pool may keep its reserve, but one that never stops growing hides a leak. */
    if (check == FAIL_ON_GROWTH)
        return site->trend.verdict == VERDICT_GROWING;
    return site->owner == OWNER_USER && site->live.count > site->kept.count;
}

static const char *describe_site(struct report *report, const struct site *site) {
    if (site->user_frame < 0)
        return site->api;
    const struct frame *frame = &site->stack.frames[site->user_frame];
    if (frame->line)
        return report_format(report, "%s at %s:%" PRIu32, site->api, basename(frame->file),
                             frame->line);
    return report_format(report, "%s in %s", site->api,
                         *frame->function ? frame->function : basename(frame->module));
}

static const char *why_it_leaks(struct report *report, enum fail_on check) {
    const struct site *worst = NULL;
    size_t sites = 0;
    for (size_t i = 0; i < report->site_count; i++)
        if (gate_site_fails(&report->sites[i], check) && !sites++)
            worst = &report->sites[i];
    if (!worst)
        return NULL;
    const char *state = check == FAIL_ON_GROWTH ? "growing" : "unreleased";
    if (sites == 1)
        return report_format(report, "%s is %s", describe_site(report, worst), state);
    return report_format(report, "%s and %zu more site%s are %s", describe_site(report, worst),
                         sites - 1, sites == 2 ? "" : "s", state);
}

static const char *why_it_cannot_tell(struct report *report) {
    if (report->blind_spots.count)
        return report_format(report, "not everything could be seen: %s",
                             report->blind_spots.items[0]);
    if (report->totals.dropped)
        return report_format(report, "the recorder had no room for %" PRIu64 " of the handles",
                             report->totals.dropped);
    return NULL;
}

struct gate_verdict gate_judge(struct report *report, enum fail_on check,
                               const struct suppressions *suppressions) {
    struct text_list problems = suppressions_problems(suppressions);
    const char *reason = NULL;
    if (problems.count)
        reason = report_format(report, "the suppressions are broken: %s", problems.items[0]);
    if (!reason)
        reason = why_it_leaks(report, check);
    if (!reason)
        reason = why_it_cannot_tell(report);
    return (struct gate_verdict){.passed = !reason, .reason = reason ? reason : ""};
}
