#include "tool/watch/reports.h"

#include "tool/base/clock.h"
#include "tool/base/stream.h"
#include "tool/check/gate.h"
#include "tool/judge/judge.h"
#include "tool/known/libraries.h"
#include "tool/render/explain.h"
#include "tool/render/render.h"
#include "tool/watch/descriptors.h"
#include "tool/watch/gate_file.h"
#include "tool/watch/holders.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORK_PATIENCE (60 * SECOND)
#define DOWNLOAD_PATIENCE (600 * SECOND)
#define CALLBACK_PATIENCE (200 * MILLISECOND)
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
    if (order.reason == REASON_ALLOCATION_FAILURE)
        sampler_note_refusal(&reporter->sampler, &sample);
    const char *error = NULL;
    struct ledger_copy *copy = ledger_copy_take(program->ledger, &error);
    if (order.request)
        word_store_and_wake(&order.request->copied, order.asked);
    if (!copy) {
        complain("no report for process %d, which may have written over its ledger: %s",
                 program->first.pid, error);
        return NULL;
    }
    struct report *report = ledger_read(copy, reporter->symbols,
                                        (struct read_options){.since_serial = order.since_serial});
    ledger_copy_free(copy);

    double last_event = report->time;
    sampler_read(&reporter->sampler, report);
    report->time = last_event;
    samples_end_with(report, sample);
    if (order.reason == REASON_ABRUPT)
        samples_end_at_death(report);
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
    return reporter->options.quiet && !report->judged.needs_attention &&
           !(reporter->options.peak && report_has_ended(report));
}

/* A pool that the driver has refused will empty its cache and try again. */
static bool is_false_alarm(const struct report *report) {
    for (size_t i = 0; i < report->finding_count; i++)
        if (report->findings[i].type == FINDING_ALLOCATION_FAILURE &&
            report->findings[i].judged.matters)
            return false;
    return report->reason == REASON_ALLOCATION_FAILURE;
}

static bool report_running(struct reporter *reporter, struct order order) {
    if (order.reason == REASON_SNAPSHOT)
        holders_ask(reporter->program.control, 0);
    struct report *report = make_report(reporter, order);
    if (report && is_false_alarm(report)) {
        reporter->program.area->report_count--;
    } else if (report) {
        struct delivery delivery = {.is_silent = !order.request && is_silent(reporter, report),
                                    .is_routine = !order.request};
        outputs_write(reporter->outputs, report, delivery);
    }
    bool was_awaited = answer(order);
    report_free(report);
    malloc_trim(0); /* our memory counts against the limit of the program's container */
    return was_awaited;
}

bool report_snapshot(struct reporter *reporter) {
    struct ledger_control *control = reporter->program.control;
    return report_running(reporter, order_of(REASON_SNAPSHOT, &control->snapshot));
}

static struct amount all_leaked(const struct report *report) {
    struct amount leaked = {0};
    for (size_t i = 0; i < report->site_count; i++)
        if (report->sites[i].judged.is_leak)
            amount_add(&leaked, report->sites[i].judged.leaked);
    return leaked;
}

/* A library may let go of a kernel's arguments only when the driver calls it back. */
static bool may_be_released_soon(const struct report *report) {
    for (size_t i = 0; i < report->site_count; i++)
        if (report->sites[i].judged.is_leak && library_of_site(&report->sites[i])->late_allocator &&
            !report->sites[i].holder_count)
            return true;
    return false;
}

static struct report *make_check_report(struct reporter *reporter, struct order order) {
    holders_ask(reporter->program.control, order.since_serial);
    struct report *report = make_report(reporter, order);
    reporter->program.area->report_count -= report != NULL;
    return report;
}

static void copy_diagnosis(const struct report *report, char *text, size_t size) {
    memset(text, 0, size);
    FILE *out = fmemopen(text, size - 1, "w");
    if (out) {
        render_diagnosis(out, report);
        fclose(out);
    }
}

/* A test suite has thousands of sites with nothing left since the mark, and their stacks would be
 * most of what the program has to parse. */
static void render_what_is_left(FILE *out, struct report *report) {
    struct site *sites = report_alloc(report, report->site_count, sizeof *sites);
    struct report brief = *report;
    brief.sites = sites;
    for (size_t i = 0; i < report->site_count; i++) {
        sites[i] = report->sites[i];
        if (!report->since_mark || sites[i].live.count)
            continue;
        sites[i].stack = (struct stack){0};
        sites[i].history = (struct history){0};
        sites[i].judged.user_frame = -1;
    }
    render_json(out, &brief);
}

static void hand_over_json(const struct program *program, struct report *report) {
    const struct ledger_check *check = &program->control->check;
    uint64_t number = check->json_descriptor;
    if (number <= STDERR_FILENO || number > INT_MAX)
        return;
    int descriptor = descriptor_borrow(
        program, (int)number, (struct file_identity){check->json_device, check->json_inode});
    FILE *out = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    if (out) {
        render_what_is_left(out, report);
        fclose(out);
    }
}

void report_check(struct reporter *reporter) {
    struct ledger_check *check = &reporter->program.control->check;
    struct order order = order_of(REASON_SNAPSHOT, &check->request);
    order.since_serial = check->since_serial;
    struct report *report = make_check_report(reporter, order);
    if (report && report->since_mark && may_be_released_soon(report)) {
        report_free(report);
        sleep_ns(CALLBACK_PATIENCE);
        report = make_check_report(reporter, order);
    }
    check->leaked_count = report ? all_leaked(report).count : UINT64_MAX;
    if (report)
        hand_over_json(&reporter->program, report);
    if (report && check->is_silent) {
        copy_diagnosis(report, check->diagnosis, sizeof check->diagnosis);
    } else if (report && (check->leaked_count || !report->since_mark)) {
        reporter->program.area->report_count++;
        outputs_write(reporter->outputs, report, (struct delivery){0});
    }
    answer(order);
    report_free(report);
}

void report_interval(struct reporter *reporter) {
    report_running(reporter, (struct order){.reason = REASON_SNAPSHOT});
}

void report_allocation_failure(struct reporter *reporter) {
    report_running(reporter, order_of(REASON_ALLOCATION_FAILURE,
                                      &reporter->program.control->allocation_failure));
}

static struct gate_result judge_gate(const struct reporter *reporter, const struct report *report) {
    struct options of_run = gate_check_of_run(reporter->options);
    struct gate_result result = gate_check(report, &reporter->options, reporter->suppressions);
    return result.passed ? gate_check(report, &of_run, reporter->suppressions) : result;
}

/* Returns whether the ledger has served its purpose. */
static bool deliver_last(struct reporter *reporter, struct order order,
                         struct gate_outcome *outcome) {
    const struct options *options = &reporter->options;
    struct report *report = make_report(reporter, order);
    struct gate_result result = report ? judge_gate(reporter, report) : (struct gate_result){0};
    outcome->passed = result.passed;
    outcome->has_made_objects = report && report->site_count;
    snprintf(outcome->reason, sizeof outcome->reason, "%s",
             report ? explain_gate(report, result) : "its ledger could not be read");
    if (report && result.worst) {
        outcome->leaked_bytes = all_leaked(report).bytes;
        copy_diagnosis(report, outcome->diagnosis, sizeof outcome->diagnosis);
    }
    reporter->program.control->gate = result.passed ? GATE_PASSED : GATE_FAILED;
    reporter->program.is_judged = true;
    bool fails = options->exit_code && !result.passed;

    bool is_delivered =
        report &&
        outputs_write(
            reporter->outputs, report,
            (struct delivery){.is_last = true, .is_silent = !fails && is_silent(reporter, report)});
    bool waits = reporter->program.control->exit.asked;
    if (fails && reporter->outcome_file < 0)
        complain("the check failed: %s%s", outcome->reason,
                 waits || reporter->program.header->has_quit
                     ? ""
                     : ". The process had ended without exit, so only `gpuleak run` could have "
                       "set its status");
    /* A report that went nowhere can still be had from a folder that the user will look in. */
    bool is_done = is_delivered || !report || !options->ledger_dir;
    report_free(report);
    return is_done;
}

/* A test runner has judged itself by then, and the last report of a large suite takes seconds. */
static bool is_last_report_unwanted(const struct reporter *reporter) {
    const struct options *options = &reporter->options;
    for (size_t i = 0; i < OUTPUT_COUNT; i++)
        if (options->outputs[i] ? strcmp(options->outputs[i], "/dev/null") != 0 : i == OUTPUT_TEXT)
            return false;
    return reporter->program.control->check.waives_last_report && !options->exit_code &&
           !gate_is_in_force();
}

void report_last(struct reporter *reporter) {
    struct program *program = &reporter->program;
    struct ledger_request *request = &program->control->exit;
    struct order order = order_of(
        request->asked && !program->header->has_quit ? REASON_EXIT : REASON_ABRUPT, request);
    struct gate_outcome outcome = {.passed = true};
    bool is_done = program->first.has_nothing_to_report || is_last_report_unwanted(reporter) ||
                   deliver_last(reporter, order, &outcome);
    snprintf(outcome.report_path, sizeof outcome.report_path, "%s",
             outputs_stderr_path(reporter->outputs));
    const char *test = getenv("PYTEST_CURRENT_TEST");
    snprintf(outcome.test, sizeof outcome.test, "%s", test ? test : "");
    outputs_close(reporter->outputs);
    if (reporter->ledger_path && is_done)
        unlink(reporter->ledger_path);
    gate_publish(reporter->outcome_file, &outcome);
    answer(order);
}
