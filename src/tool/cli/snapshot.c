#include "tool/base/stream.h"
#include "tool/cli/target.h"
#include "tool/cli/view.h"

#include <stdlib.h>

static const struct flag flags[] = {
    VIEW_FLAGS,
    PEAK_FLAG,
    {.name = "since", .argument = "MARK", .help = "only what was made after this gpuleak_mark()"},
    {0},
};

static int snapshot(const struct invocation *invocation) {
    const char *mark = flag_value(invocation, "since");
    char *end = NULL;
    uint64_t since_serial = mark ? strtoull(mark, &end, 10) : 0;
    if (mark && (!since_serial || *end))
        return usage_error(invocation->command, "--since %s: expected a mark", mark);
    struct view view;
    struct target target;
    if (!view_prepare(&view, invocation))
        return STATUS_TROUBLE;
    if (target_open(&target, invocation, view.use_debuginfod)) {
        const char *error = NULL;
        target.options = (struct read_options){since_serial, view.mine};
        target_ask_for_holders(&target);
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
    .operands = "[PID]",
    .summary = "report on a running process",
    .description =
        "Prints a report of a process that runs under gpuleak. It is sent no signal. Only its own\n"
        "user or root may. PID may also be that of `gpuleak run`. Without one, it takes your one\n"
        "watched process, or lists them.",
    .flags = flags,
    .most_operands = 1,
    .perform = snapshot,
};
