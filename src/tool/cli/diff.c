#include "tool/compare/diff.h"

#include "tool/cli/inputs.h"
#include "tool/cli/view.h"
#include "tool/compare/merge.h"

/* One side of the comparison: a report, or those of a folder merged. */
struct side {
    struct report *single;
    struct merge *merge;
    const struct report *report; /* NULL if any of it could not be read */
};

static struct side load_side(const struct view *view, const char *path) {
    struct inputs inputs = view_inputs(view);
    struct side side = {0};
    inputs_add(&inputs, path);
    inputs_drop_earlier_runs(&inputs);
    if (inputs.count == 1) {
        side.report = side.single = inputs_load(&inputs, 0);
    } else if (inputs.count) {
        side.merge = inputs_merge(&inputs);
        side.report = inputs.had_trouble ? NULL : merge_as_report(side.merge);
    }
    inputs_free(&inputs);
    return side;
}

static void free_side(struct side side) {
    report_free(side.single);
    if (side.merge)
        merge_free(side.merge);
}

static const struct flag flags[] = {
    VIEW_FLAGS,
    SYSROOT_FLAG,
    {.name = "check", .help = "exit with 1 if a leak is new, or worse"},
    {0},
};

static int compare(const struct invocation *invocation) {
    bool has_regressed = false;
    struct view view;
    if (!view_prepare(&view, invocation))
        return STATUS_TROUBLE;
    struct side before = load_side(&view, invocation->operands[0]);
    struct side after = load_side(&view, invocation->operands[1]);
    if (before.report && after.report) {
        struct diff *diff = diff_new(before.report, after.report);
        if (view.render)
            view_show(&view, diff_as_report(diff));
        else if (view_open(&view))
            diff_render_text(view.out, diff, view.style);
        has_regressed = diff->has_regressed && flag_value(invocation, "check");
        diff_free(diff);
    }
    free_side(before);
    free_side(after);
    int status = view_close(&view);
    return !status && has_regressed ? STATUS_FAULT_FOUND : status;
}

const struct command diff_command = {
    .name = "diff",
    .operands = "BEFORE AFTER",
    .summary = "show what grew between two snapshots or two runs",
    .description =
        "Shows what grew from one report to another, and which leaks are fixed, new or worse.\n"
        "Each is a JSON report, a ledger, or a folder of a job's ranks.\n"
        "Sites match across address randomisation and rebuilds.",
    .flags = flags,
    .least_operands = 2,
    .most_operands = 2,
    .perform = compare,
};
