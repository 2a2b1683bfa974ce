#include "tool/check/gate.h"

#include "tool/judge/classify.h"
#include "tool/render/wording.h"

#include <inttypes.h>

static bool is_at_fault(const struct report *report, const struct site *site, enum fail_on check) {
    if (site_standing(report, site) >= STANDING_APART)
        return false;
    /* A pool may keep its reserve, but one that never stops growing hides a leak. */
    if (check == FAIL_ON_GROWTH)
        return site->trend.verdict == VERDICT_GROWING;
    return site->owner == OWNER_USER && site_unreleased(site).count;
}

bool gate_site_fails(const struct report *report, const struct site *site, enum fail_on check) {
    const struct site *blamed = site_to_blame(report, site);
    return is_at_fault(report, site, check) &&
           (blamed == site || !is_at_fault(report, blamed, check));
}

static const char *why_it_leaks(struct report *report, enum fail_on check) {
    const struct site *worst = NULL;
    size_t sites = 0;
    for (size_t i = 0; i < report->site_count; i++)
        if (gate_site_fails(report, &report->sites[i], check) && !sites++)
            worst = &report->sites[i];
    if (!worst)
        return NULL;
    const char *fault =
        check == FAIL_ON_GROWTH
            ? report_format(report, "growth of %s", say_rate(report, worst->kind, &worst->trend))
            : report_format(report, "%s unreleased",
                            say_amount(report, worst->kind, site_unreleased(worst)));
    const char *others = sites == 1 ? ""
                                    : report_format(report, ", and %zu more site%s", sites - 1,
                                                    sites == 2 ? "" : "s");
    return report_format(report, "%s, from %s %s%s", fault, worst->api, say_place(report, worst),
                         others);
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
