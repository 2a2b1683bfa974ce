/* The message and the advice of each finding. */
#include "tool/base/figures.h"
#include "tool/judge/classify.h"
#include "tool/known/libraries.h"
#include "tool/render/circumstances.h"
#include "tool/render/explain.h"
#include "tool/render/leak_words.h"
#include "tool/render/wording.h"

static void explain_hold(struct report *report, struct finding *finding) {
    const struct site *site = &report->sites[finding->site];
    const struct site *holder = &report->sites[finding->holder];
    finding->judged.message = report_format(
        report, "The program released %s made %s, but the %s from %s %s still %s %s.",
        say_amount(report, site->kind, (struct amount){finding->bytes, finding->count}),
        say_place(report, site), say_kind(report, holder->kind, holder->live.count), holder->api,
        say_place(report, holder), holder->live.count == 1 ? "holds" : "hold",
        finding->count == 1 ? "it" : "them");
    finding->judged.advice = say_how_to_release(report, site_to_blame(report, holder));
}

static void explain_freed_at_shutdown(struct report *report, struct finding *finding) {
    const struct site *site = &report->sites[finding->site];
    finding->judged.message = report_format(
        report, "%s %s: %s from %s piled up, and only %s freed %s.",
        site->judged.is_leak ? "Leak" : "Growth", say_place(report, site),
        say_site_amount(report, site, site->pile.kept), site->api,
        site->reclaimed.count > finding->count / 2 ? "a reset or the end of the context"
                                                   : "the shutdown",
        finding->count == 1 ? "it" : "them");
    finding->judged.advice =
        *site->judged.library || site->holder_count || *advise_on_circumstances(site)
            ? site->judged.advice
            : "Release each one when it is done with. If they are a cache, give it a limit.";
}

static void explain_late_release(struct report *report, struct finding *finding) {
    const struct site *site = &report->sites[finding->site];
    const char *advice = library_of_site(site)->late_advice;
    finding->judged.message =
        report_format(report, "Late release %s: %s stayed live until the next %s, %s.",
                      say_place(report, site), format_bytes(finding->bytes / finding->count).text,
                      finding->api, say_times(report, finding->count));
    finding->judged.advice =
        advice ? advice : "Reuse one block, or have the library release it at once.";
}

static void explain_queued(struct report *report, struct finding *finding) {
    const struct site *site = &report->sites[finding->site];
    finding->judged.message = report_format(
        report,
        "Of the peak of %s, %s made %s had been released, but were held by commands that had not "
        "run.",
        format_bytes(report->totals.peak_bytes).text,
        say_amount(report, site->kind, (struct amount){finding->bytes, finding->count}),
        say_place(report, site));
    finding->judged.advice = "Wait for the queue now and then, with clFinish, or reuse one buffer.";
}

static void explain_churn(struct report *report, struct finding *finding) {
    const struct site *site = &report->sites[finding->site];
    uint64_t each = finding->bytes / finding->count;
    finding->judged.message =
        report_format(report, "Churn %s: %s made and released the same %s%s%s %s, which took %s.",
                      say_place(report, site), site->api, each ? format_bytes(each).text : "",
                      each ? " " : "", say_kind(report, site->kind, 1),
                      say_times(report, finding->count), format_duration(site->call_seconds).text);
    finding->judged.advice = "Make it once, and reuse it.";
}

static void explain_failed_release(struct report *report, struct finding *finding) {
    const struct site *site = finding->site == NO_SITE ? NULL : &report->sites[finding->site];
    const char *noun = site ? say_kind(report, site->kind, 1) : "handle";
    const char *right_call = site ? release_call(site) : NULL;
    const char *cause = report_format(report, "the %s stays live", noun);
    finding->judged.advice =
        "Check what the release returns. An earlier error may have caused this one.";
    if (finding->fault == FAULT_SECOND_RELEASE) {
        cause = report_format(report, "the %s had been released already", noun);
        finding->judged.advice = "Release it once, and clear the handle when you do.";
    } else if (finding->fault == FAULT_UNKNOWN_HANDLE) {
        cause = "it was never allocated, or is long gone";
        finding->judged.advice = "Pass exactly the value that the allocation returned.";
    } else if (finding->fault == FAULT_WRONG_FUNCTION) {
        cause =
            report_format(report, "it is the wrong function for this %s, which stays live", noun);
        finding->judged.advice = right_call
                                     ? report_format(report, "Release it with %s.", right_call)
                                     : "Use the function that matches the allocation.";
    } else if (finding->fault == FAULT_NO_CONTEXT) {
        cause = report_format(report, "its thread had no current context, so %s", cause);
        finding->judged.advice =
            "Make the context current in that thread first, with cuCtxSetCurrent.";
    }
    const char *times =
        finding->count > 1 ? report_format(report, " %s", say_times(report, finding->count)) : "";
    finding->judged.message = report_format(
        report, "%s %s %s%s%s: %s.", finding->api, say_stack_place(report, &finding->stack),
        finding->error ? "failed" : "went wrong", times, say_error(report, finding), cause);
}

void explain_findings(struct report *report) {
    static void (*const explainers[FINDING_TYPE_COUNT])(struct report *, struct finding *) = {
        [FINDING_FAILED_RELEASE] = explain_failed_release,
        [FINDING_HELD] = explain_hold,
        [FINDING_FREED_AT_SHUTDOWN] = explain_freed_at_shutdown,
        [FINDING_LATE_RELEASE] = explain_late_release,
        [FINDING_QUEUED] = explain_queued,
        [FINDING_CHURN] = explain_churn,
        [FINDING_ALLOCATION_FAILURE] = explain_allocation_failure,
        [FINDING_POOL_RESERVE] = explain_reserve,
    };
    for (size_t i = 0; i < report->finding_count; i++)
        explainers[report->findings[i].type](report, &report->findings[i]);
}
