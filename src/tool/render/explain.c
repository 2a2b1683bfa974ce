#include "tool/render/explain.h"

#include "tool/base/figures.h"
#include "tool/judge/entries.h"
#include "tool/known/libraries.h"
#include "tool/model/sites.h"
#include "tool/render/circumstances.h"
#include "tool/render/leak_words.h"
#include "tool/render/wording.h"

#include <inttypes.h>

static bool passes_through(const struct site *site, const char *library) {
    for (size_t i = 0; library && i < site->stack.count && !site->stack.frames[i].is_user; i++)
        if (facts_of_frame(&site->stack.frames[i]).library == library_named(library))
            return true;
    return false;
}

static const char *advice_for(struct report *report, const struct site *site) {
    if (site->is_released && site->judged.is_leak)
        return report_format(report,
                             "The user event made %s was released before it was completed: call "
                             "clSetUserEventStatus first.",
                             say_place(report, site_that_abandoned_an_event(report)));
    const struct library *library = library_of_site(site);
    if (site->judged.owner == OWNER_POOL && !(site->judged.is_leak && site_holder(site))) {
        if (!library->pool_advice || site_is_seen_reserve(report, site))
            return "";
        return site->judged.standing > STANDING_GROWING
                   ? library->pool_advice
                   : report_format(report,
                                   "That line only missed the pool's cache: any other may keep the "
                                   "blocks. %s",
                                   library->pool_advice);
    }
    if (site->judged.standing <= STANDING_GROWING && *advise_on_circumstances(site))
        return advise_on_circumstances(site);
    if (!site->judged.is_leak)
        return "";
    if (passes_through(site, library->cached_library))
        return library->cache_advice;
    if (site_largest_holder(site) && !site->retain_count)
        return advise_on_holder(report, site, site_largest_holder(site));
    const struct site *blamed = site_to_blame(report, site);
    if (blamed != site)
        return report_format(report, "It is held by the %s made %s. %s",
                             say_kind(report, blamed->kind, 1), say_place(report, blamed),
                             say_how_to_release(report, blamed));
    const char *release = say_how_to_release(report, site);
    if (site->judged.trend.basis.ground == NEVER_USED_AGAIN && report->reason != REASON_EXIT)
        release = report_format(report, "%s If they are a cache, give it a limit.", release);
    if (!site->retain_count)
        return release;
    return report_format(
        report, "%s %s retained it, and each retain needs a release of its own. %s",
        site->retains[0].api, say_stack_place(report, &site->retains[0].stack), release);
}

void explain(struct report *report) {
    for (size_t i = 0; i < report->site_count; i++) {
        struct site *site = &report->sites[i];
        explain_pile(report, site);
        site->judged.advice = advice_for(report, site);
    }
    for (int gauge = 0; gauge < GAUGE_COUNT; gauge++)
        explain_gauge(report, &report->footprint.judged.trends[gauge]);
    explain_findings(report);
    explain_notices(report);
    explain_diagnosis(report);
}

static const char *say_failing_sites(struct report *report, struct gate_result result) {
    const struct site *worst = result.worst;
    size_t more = result.site_count - 1;
    struct amount size = worst->judged.leaked;
    struct entries entries = entries_of(report, report);
    for (const struct entry *entry = entries.items; entry < entries.items + entries.count; entry++)
        if (entry->site == worst && entry->standing <= STANDING_GROWING &&
            entry->member_count <= result.site_count) {
            size = entry->size;
            more = result.site_count - entry->member_count;
        }
    bool is_pile =
        result.check != FAIL_ON_UNRELEASED && worst->judged.standing == STANDING_PILED_UP;
    const char *fault =
        result.check == FAIL_ON_GROWTH
            ? report_format(report, "growth to %s", say_site_amount(report, worst, size))
        : is_pile
            ? report_format(report, "%s piled up", say_site_amount(report, worst, size))
            : report_format(
                  report, "%s unreleased",
                  say_site_amount(report, worst,
                                  result.check == FAIL_ON_LEAK ? size : site_unreleased(worst)));
    const char *others =
        more ? report_format(report, ", and %zu more site%s", more, more == 1 ? "" : "s") : "";
    return report_format(report, "%s%s, from %s %s%s", fault,
                         say_after(report, ", ", say_over_baseline(report, worst)), worst->api,
                         say_place(report, worst), others);
}

const char *explain_gate(struct report *report, struct gate_result result) {
    if (result.broken_rule)
        return report_format(report, "the suppressions are broken: %s", result.broken_rule);
    if (result.worst)
        return say_failing_sites(report, result);
    if (result.exceeded_peak)
        return report_format(report, "the peak in use was %s, which is over the limit of %s",
                             format_bytes(report->totals.judged.peak_in_use_bytes).text,
                             format_bytes(result.exceeded_peak).text);
    if (report->judged.blind_spots.count)
        return report_format(report, "not everything could be seen: %s",
                             report->judged.blind_spots.items[0]);
    if (report->totals.dropped)
        return report_format(report, "the recorder had no room for %" PRIu64 " of the handles",
                             report->totals.dropped);
    return "";
}
