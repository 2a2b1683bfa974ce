#include "tool/cli/inputs.h"
#include "tool/cli/view.h"
#include "tool/compare/merge.h"

static const struct flag flags[] = {VIEW_FLAGS, PEAK_FLAG, SYSROOT_FLAG, {0}};

static void show_one(struct view *view, struct inputs *inputs) {
    struct report *report = inputs_load(inputs, 0);
    if (report)
        view_show(view, report);
    report_free(report);
}

static void show_merged(struct view *view, struct inputs *inputs) {
    struct merge *merge = inputs_merge(inputs);
    if (!merge)
        return;
    if (view->render)
        view_show(view, merge_as_report(merge));
    else if (view_open(view))
        merge_render_text(view->out, merge, view->style);
    merge_free(merge);
}

static int report(const struct invocation *invocation) {
    struct view view;
    if (!view_prepare(&view, invocation))
        return STATUS_TROUBLE;
    struct inputs inputs = view_inputs(&view);
    for (char **operand = invocation->operands; *operand; operand++)
        inputs_add(&inputs, *operand);
    inputs_drop_earlier_runs(&inputs);
    if (inputs.count == 1)
        show_one(&view, &inputs);
    else
        show_merged(&view, &inputs);
    inputs_free(&inputs);
    int status = view_close(&view);
    return inputs.had_trouble ? STATUS_TROUBLE : status;
}

const struct command report_command = {
    .name = "report",
    .operands = "FILE...",
    .summary = "show stored reports in any format, and merge ranks",
    .description =
        "Shows a stored report. FILE is a JSON report, a ledger that a killed container left, a\n"
        "folder of either, or - for standard input. The reports of several processes are merged:\n"
        "minimum, median and maximum per site, the ranks that stand out, and those missing.",
    .flags = flags,
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .perform = report,
};
