/* The findings that the recorder saw happen: holds, failed releases and failed allocations. */
#include "tool/base/terminal.h"
#include "tool/judge/classify.h"
#include "tool/judge/passes.h"
#include "tool/render/wording.h"

static void add_hold(struct report *report, int index, const struct hold *hold) {
    const struct site *site = &report->sites[index];
    const struct site *holder = &report->sites[hold->holder];
    const struct site *blamed = site_to_blame(report, holder);
    if (blamed->owner != OWNER_USER)
        return;
    struct finding *finding = report_add_finding(report, FINDING_HELD);
    finding->site = index;
    finding->holder = hold->holder;
    finding->count = hold->held.count;
    finding->bytes = hold->held.bytes;
    finding->api = holder->api;
    finding->stack = holder->stack;
    finding->message = report_format(
        report, "The program released %s made %s, but the %s from %s %s still %s %s.",
        say_amount(report, site->kind, hold->held), say_place(report, site),
        say_kind(report, holder->kind, holder->live.count), holder->api, say_place(report, holder),
        holder->live.count == 1 ? "holds" : "hold", hold->held.count == 1 ? "it" : "them");
    finding->advice = say_how_to_release(report, blamed);
}

void find_holds(struct report *report) {
    for (size_t i = 0; i < report->site_count; i++)
        for (size_t j = 0; j < report->sites[i].hold_count; j++)
            if (report->sites[i].holds[j].holder != NO_SITE)
                add_hold(report, (int)i, &report->sites[i].holds[j]);
}

static const char *say_error(struct report *report, const struct finding *finding) {
    if (*finding->error_name)
        return report_format(report, " with %s", finding->error_name);
    return finding->error ? report_format(report, " with error %d", finding->error) : "";
}

static void explain_failed_release(struct report *report, struct finding *finding) {
    const struct site *site = finding->site == NO_SITE ? NULL : &report->sites[finding->site];
    const char *noun = site ? say_kind(report, site->kind, 1) : "handle";
    const char *right_call = site ? release_call(site) : NULL;
    const char *cause = report_format(report, "the %s stays live", noun);
    finding->advice = "Check what the release returns. An earlier error may have caused this one.";
    if (finding->fault == FAULT_SECOND_RELEASE) {
        cause = report_format(report, "the %s had been released already", noun);
        finding->advice = "Release it once, and clear the handle when you do.";
    } else if (finding->fault == FAULT_UNKNOWN_HANDLE) {
        cause = "it was never allocated, or is long gone";
        finding->advice = "Pass exactly the value that the allocation returned.";
    } else if (finding->fault == FAULT_WRONG_FUNCTION) {
        cause =
            report_format(report, "it is the wrong function for this %s, which stays live", noun);
        finding->advice = right_call ? report_format(report, "Release it with %s.", right_call)
                                     : "Use the function that matches the allocation.";
    } else if (finding->fault == FAULT_NO_CONTEXT) {
        cause = report_format(report, "its thread had no current context, so %s", cause);
        finding->advice = "Make the context current in that thread first, with cuCtxSetCurrent.";
    }
    const char *times =
        finding->count > 1 ? report_format(report, " %s", say_times(report, finding->count)) : "";
    finding->message = report_format(
        report, "%s %s %s%s%s: %s.", finding->api, say_stack_place(report, &finding->stack),
        finding->error ? "failed" : "went wrong", times, say_error(report, finding), cause);
}

/* After the moment of the failure, the peak is the best witness of who held the memory. */
static struct amount held_at_failure(const struct report *report, const struct site *site) {
    if (!memory_is_counted(site->memory))
        return (struct amount){0};
    return report->reason == REASON_ALLOCATION_FAILURE ? site->live : site->at_peak;
}

static const char *say_who_holds(struct report *report) {
    const struct site *largest = NULL;
    struct amount most = {0};
    uint64_t total = 0;
    for (size_t i = 0; i < report->site_count; i++) {
        struct amount held = held_at_failure(report, &report->sites[i]);
        total += held.bytes;
        if (held.bytes > most.bytes) {
            largest = &report->sites[i];
            most = held;
        }
    }
    if (!largest)
        return "This process holds no tracked memory: the request is too large, or others hold it.";
    return report_format(
        report, "Of the %s %s, %s came from %s %s.", format_bytes(total).text,
        report->reason == REASON_ALLOCATION_FAILURE ? "that is live" : "at the peak",
        say_amount(report, largest->kind, most), largest->api, say_place(report, largest));
}

static void explain_allocation_failure(struct report *report, struct finding *finding,
                                       const char *who_holds) {
    const char *request = finding->bytes ? report_format(report, " asked for %s and",
                                                         format_bytes(finding->bytes).text)
                                         : "";
    const char *times =
        finding->count > 1 ? report_format(report, " %s", say_times(report, finding->count)) : "";
    finding->message = report_format(report, "Out of memory: %s %s%s failed%s%s.", finding->api,
                                     say_stack_place(report, &finding->stack), request, times,
                                     say_error(report, finding));
    finding->advice = who_holds;
}

void explain_failures(struct report *report) {
    const char *who_holds = say_who_holds(report);
    for (size_t i = 0; i < report->finding_count; i++) {
        struct finding *finding = &report->findings[i];
        if (finding->type == FINDING_FAILED_RELEASE)
            explain_failed_release(report, finding);
        else if (finding->type == FINDING_ALLOCATION_FAILURE)
            explain_allocation_failure(report, finding, who_holds);
    }
}
