#include "tool/watch/reports.h"

#include "tool/base/clock.h"
#include "tool/base/stream.h"
#include "tool/check/gate.h"
#include "tool/judge/judge.h"
#include "tool/render/explain.h"
#include "tool/watch/gate_file.h"

#include <malloc.h>
#include <unistd.h>

#define WORK_PATIENCE (60 * SECOND)
#define DOWNLOAD_PATIENCE (600 * SECOND)
#define WALK_PATIENCE (800 * MILLISECOND)
#define DRIVER_PATIENCE (100 * MILLISECOND)

struct order {
    enum reason reason;
    struct ledger_request *request; /* or NULL */
    uint32_t asked;
    uint64_t since_serial;
};

static struct order order_of(enum reason reason, struct ledger_request *request) {
    return (struct order){.reason = reason, .request = request, .asked = request->asked};
}

/* Returns whether the program was waiting for the answer. */
static bool answer(struct order order) {
    return order.request && word_store_and_wake(&order.request->answered, order.asked);
}

void reporter_begin_work(struct reporter *reporter) {
    program_may_wait(&reporter->program,
                     reporter->options.debuginfod ? DOWNLOAD_PATIENCE : WORK_PATIENCE);
}

/* The last sample of a report. An exiting program stands still while it waits for us, so the sample
 * is dated at its exit, and our own delay does not read as idle time. */
static struct stored_sample closing_sample(struct reporter *reporter, enum reason reason) {
    struct stored_sample sample = sampler_take(&reporter->sampler, DRIVER_PATIENCE);
    const struct ledger_header *header = reporter->program.header;
    if (reason == REASON_EXIT && header->exit_ns && header->exit_ns < sample.time_ns &&
        header->exit_ns >= header->last_event_ns) {
        struct stored_sample at_exit = sample_at_exit(header);
        sample.time_ns = at_exit.time_ns;
        sample.cpu_ns = at_exit.cpu_ns >= 0 ? at_exit.cpu_ns : sample.cpu_ns;
    }
    return sample;
}

/* Returns NULL, with a complaint, if the ledger can no longer be read. */
static struct report *make_report(struct reporter *reporter, struct order order) {
    struct program *program = &reporter->program;
    reporter_begin_work(reporter);
    struct stored_sample sample = closing_sample(reporter, order.reason);
    const char *error = NULL;
    struct ledger_copy *copy = ledger_copy_take(program->ledger, &error);
    if (order.request)
        word_store_and_wake(&order.request->copied, order.asked);
    if (!copy) {
        complain("no report for process %d, which may have written over its ledger: %s",
                 program->first.pid, error);
        return NULL;
    }
    struct report *report = ledger_read(copy, reporter->symbols, order.since_serial);
    ledger_copy_free(copy);

    double last_event = report->time;
    sampler_read(&reporter->sampler, report);
    report->time = last_event;
    samples_end_with(report, sample);
    report->reason = order.reason;
    report->number = area_report_count(program->area) + 1;
    program->area->report_count = report->number;

    judge(report);
    changes_apply(&reporter->changes, report);
    suppressions_apply(reporter->suppressions, report);
    explain(report);
    return report;
}

static bool is_silent(const struct reporter *reporter, const struct report *report) {
    return reporter->options.quiet && !report->judged.needs_attention;
}

/* A pool that the driver has refused will empty its cache and try again. */
static bool is_false_alarm(const struct report *report) {
    for (size_t i = 0; i < report->finding_count; i++)
        if (report->findings[i].type == FINDING_ALLOCATION_FAILURE &&
            report->findings[i].judged.matters)
            return false;
    return report->reason == REASON_ALLOCATION_FAILURE;
}

/* A program that does not let go of the GIL gets its report without new holders. */
static void ask_for_holders(struct ledger_control *control) {
    if (!control->has_walker)
        return;
    word_raise_and_wake(&control->walk.asked);
    uint32_t asked = control->walk.asked;
    int64_t deadline = clock_ns(CLOCK_MONOTONIC) + WALK_PATIENCE;
    for (uint32_t seen = 0; (int32_t)(asked - (seen = control->walk.answered)) > 0 &&
                            clock_ns(CLOCK_MONOTONIC) < deadline;)
        word_wait(&control->walk.answered, seen, WALK_PATIENCE / 10);
}

static bool report_running(struct reporter *reporter, struct order order) {
    if (order.reason == REASON_SNAPSHOT)
        ask_for_holders(reporter->program.control);
    struct report *report = make_report(reporter, order);
    if (report && is_false_alarm(report)) {
        reporter->program.area->report_count--;
    } else if (report) {
        struct delivery delivery = {.is_silent = !order.request && is_silent(reporter, report)};
        outputs_write(reporter->outputs, report, delivery);
    }
    bool was_awaited = answer(order);
    report_free(report);
    malloc_trim(0); /* our memory counts against the limit of the program's container */
    return was_awaited;
}

bool report_snapshot(struct reporter *reporter) {
    struct ledger_control *control = reporter->program.control;
    struct order order = order_of(REASON_SNAPSHOT, &control->snapshot);
    order.since_serial = atomic_exchange(&control->since_serial, 0);
    return report_running(reporter, order);
}

void report_interval(struct reporter *reporter) {
    report_running(reporter, (struct order){.reason = REASON_SNAPSHOT});
}

void report_allocation_failure(struct reporter *reporter) {
    report_running(reporter, order_of(REASON_ALLOCATION_FAILURE,
                                      &reporter->program.control->allocation_failure));
}

void report_last(struct reporter *reporter) {
    struct ledger_control *control = reporter->program.control;
    const struct options *options = &reporter->options;
    struct order order =
        order_of(control->exit.asked ? REASON_EXIT : REASON_ABRUPT, &control->exit);
    struct report *report = make_report(reporter, order);
    struct gate_result result =
        report ? gate_check(report, options, reporter->suppressions) : (struct gate_result){0};
    const char *reason = report ? explain_gate(report, result) : "its ledger could not be read";
    control->gate = result.passed ? GATE_PASSED : GATE_FAILED;
    reporter->program.is_judged = true;
    bool fails = options->exit_code && !result.passed;

    bool is_delivered =
        report &&
        outputs_write(
            reporter->outputs, report,
            (struct delivery){.is_last = true, .is_silent = !fails && is_silent(reporter, report)});
    if (fails && reporter->verdict_file < 0)
        complain("the check failed: %s", reason);
    outputs_close(reporter->outputs);
    /* A report that went nowhere can still be had from a folder that the user will look in. */
    if (reporter->ledger_path && (is_delivered || !report || !options->ledger_dir))
        unlink(reporter->ledger_path);
    gate_publish(reporter->verdict_file, result.passed, reason);
    answer(order);
    report_free(report);
}
