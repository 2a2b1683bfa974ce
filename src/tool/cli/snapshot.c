#include "tool/base/stream.h"
#include "tool/cli/target.h"
#include "tool/cli/view.h"

static int snapshot(const struct invocation *invocation) {
    struct view view;
    struct target target;
    if (!view_prepare(&view, invocation))
        return STATUS_TROUBLE;
    if (target_open(&target, invocation, view.use_debuginfod)) {
        const char *error = NULL;
        struct report *report = target_report(&target, view.suppressions, &error);
        if (report)
            view_show(&view, report);
        else
            complain("process %d: %s", target.pid, error);
        report_free(report);
        target_close(&target);
    }
    return view_close(&view);
}

const struct command snapshot_command = {
    .name = "snapshot",
    .operands = "PID",
    .summary = "report on a running process",
    .description =
        "Prints a report of a process that runs under gpuleak, without a signal and without\n"
        "stopping it. Only its own user or root may. PID may also be that of `gpuleak run`.",
    .flags = view_flags,
    .least_operands = 1,
    .most_operands = 1,
    .perform = snapshot,
};
