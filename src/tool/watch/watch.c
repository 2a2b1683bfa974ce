#include "tool/watch/watch.h"

#include "tool/base/clock.h"
#include "tool/base/memory.h"
#include "tool/base/stream.h"
#include "tool/base/suggest.h"
#include "tool/watch/gate_file.h"
#include "tool/watch/native_holders.h"
#include "tool/watch/prune.h"
#include "tool/watch/reports.h"
#include "tool/watch/searcher.h"

#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* How often we look for new modules and stacks. */
#define SHORTEST_IDLE (5 * MILLISECOND)
#define LONGEST_IDLE (250 * MILLISECOND)

/* A storm of signals gets a burst of snapshots, and then one in each period. */
#define SNAPSHOT_PERIOD (250 * MILLISECOND)
enum { SNAPSHOT_BURST = 16 };

/* Frameworks probe for memory and retry, so each report of a failure doubles the next pause. */
#define FIRST_FAILURE_PAUSE (10 * SECOND)
#define LONGEST_FAILURE_PAUSE (3600 * SECOND)

/* A generation that is further from ours than this is a stray write, not a successor. */
enum { MOST_SUCCESSORS = 1 << 12 };

struct schedule {
    int64_t started, next_interval, next_snapshot, next_failure, failure_pause;
    struct ledger_follower follower;
};

/* The program's soft limits were not set with a reporter in mind. */
static void relax_limits(void) {
    mallopt(M_ARENA_MAX, 1); /* each thread's arena would take 64 MiB of address space */
    static const int resources[] = {RLIMIT_NOFILE, RLIMIT_AS, RLIMIT_DATA, RLIMIT_CPU};
    for (size_t i = 0; i < sizeof resources / sizeof *resources; i++) {
        struct rlimit limit;
        if (getrlimit(resources[i], &limit) == 0) {
            limit.rlim_cur = limit.rlim_max;
            setrlimit(resources[i], &limit);
        }
    }
}

static void complain_of_value(void *context, const struct option_spec *spec, const char *value,
                              const char *expected) {
    (void)context;
    complain("%s=%s is ignored: expected %s", spec->variable, value, expected);
}

static void complain_of_options(void) {
    struct options options;
    options_from(environ, &options, complain_of_value, NULL);
    struct text lines = {0};
    FILE *out = memory_stream(&lines.bytes, &lines.size);
    complain_of_unknown_variables(out);
    fclose(out);
    if (lines.size)
        stream_write(STDERR_FILENO, lines, false);
    free(lines.bytes);
}

static int attend_run(const struct ledger_header *header, const char *ledger_path) {
    char *name = *ledger_path ? memory_copy(basename(ledger_path))
                              : memory_format("%s-%d-%" PRIu64 LEDGER_SUFFIX, header->host,
                                              header->pid, header->started_ns);
    int file = gate_attend(name);
    free(name);
    return file;
}

static void tend_ledger_folder(const struct reporter *reporter) {
    const char *path = reporter->ledger_path;
    char *folder = memory_format("%.*s", (int)(basename(path) - path), path);
    if (reporter->program.first.rank_count > 1)
        stream_take_turns(folder);
    prune_ledgers(folder);
    free(folder);
}

static struct suppressions *load_suppressions(const struct reporter *reporter) {
    const char *given = reporter->options.suppressions;
    char *path = given ? program_path(&reporter->program, given) : NULL;
    struct suppressions *suppressions = suppressions_load(path);
    free(path);
    return suppressions;
}

static const char *start(struct reporter *reporter, const char *ledger_path) {
    struct program *program = &reporter->program;
    options_from(environ, &reporter->options, NULL, NULL);
    if (!reporter->options.debuginfod)
        symbols_stay_offline();
    const char *error = program_attach(program, LEDGER_REPORTER_FD);
    if (error)
        return error;
    native_holders_start(program);
    program->control->reporter_pid = (uint32_t)getpid();
    program->area->pools_requested = reporter->options.pools;
    reporter_begin_work(reporter);
    reporter->outcome_file = attend_run(&program->first, ledger_path);
    reporter->ledger_path = *ledger_path ? realpath(ledger_path, NULL) : NULL;
    reporter->symbols =
        symbols_new(program->has_proc ? program->first.pid : 0, reporter->options.debuginfod);
    sampler_start(&reporter->sampler, program);
    if (!program->area->has_checked_options)
        complain_of_options();
    reporter->outputs = outputs_open(program, &reporter->options);
    program->area->has_checked_options = true;
    reporter->suppressions = load_suppressions(reporter);
    /* Paths are absolute from here on, and we keep no file system busy. */
    if (*program->directory && chdir("/") != 0)
        complain("cannot leave %s", program->directory);
    if (reporter->ledger_path)
        tend_ledger_folder(reporter);
    return NULL;
}

static void serve_allocation_failure(struct reporter *reporter, struct schedule *schedule) {
    struct ledger_request *request = &reporter->program.control->allocation_failure;
    if (now_ns() < schedule->next_failure) {
        uint32_t asked = request->asked;
        word_store_and_wake(&request->copied, asked);
        word_store_and_wake(&request->answered, asked);
        return;
    }
    report_allocation_failure(reporter);
    schedule->next_failure = now_ns() + schedule->failure_pause;
    schedule->failure_pause = ns_min(2 * schedule->failure_pause, LONGEST_FAILURE_PAUSE);
}

static void serve_snapshot(struct reporter *reporter, struct schedule *schedule) {
    if (report_snapshot(reporter))
        return;
    int64_t rested = now_ns() - SNAPSHOT_BURST * SNAPSHOT_PERIOD;
    schedule->next_snapshot = ns_max(schedule->next_snapshot, rested) + SNAPSHOT_PERIOD;
}

static void schedule_interval(const struct reporter *reporter, struct schedule *schedule) {
    int64_t interval = (int64_t)(reporter->options.interval * (double)SECOND);
    int64_t now = now_ns();
    schedule->next_interval =
        interval ? now + interval - (now - schedule->started) % interval : INT64_MAX;
}

/* Does one piece of the work that no request asks for. Returns when the next is due. */
static int64_t work_ahead(struct reporter *reporter, struct schedule *schedule) {
    struct program *program = &reporter->program;
    reporter_begin_work(reporter);
    ledger_follow_modules(&schedule->follower, program->ledger, program->header->used,
                          reporter->symbols);
    if (now_ns() >= schedule->next_interval) {
        report_interval(reporter);
        schedule_interval(reporter, schedule);
    }
    if (ledger_follow_stack(&schedule->follower, program->ledger, reporter->symbols))
        return 0;
    int64_t idle = ns_min(ns_max((now_ns() - schedule->started) / 8, SHORTEST_IDLE), LONGEST_IDLE);
    return ns_min(now_ns() + idle, schedule->next_interval);
}

static bool has_successor(const struct program *program, uint32_t generation) {
    uint32_t lead = program->control->generation - generation;
    return lead > 0 && lead < MOST_SUCCESSORS;
}

static void serve(struct reporter *reporter, uint32_t generation) {
    struct program *program = &reporter->program;
    struct ledger_control *control = program->control;
    struct schedule schedule = {.started = now_ns(), .failure_pause = FIRST_FAILURE_PAUSE};
    schedule_interval(reporter, &schedule);
    for (;;) {
        uint32_t doorbell = control->doorbell;
        bool is_over = program_is_gone(program) || request_is_open(&control->exit);
        if (has_successor(program, generation))
            return;
        if (request_is_open(&control->allocation_failure) && !program->is_gone)
            serve_allocation_failure(reporter, &schedule);
        if (request_is_open(&control->snapshot) && !program->is_gone &&
            (is_over || now_ns() >= schedule.next_snapshot))
            serve_snapshot(reporter, &schedule);
        if (request_is_open(&control->check.request) && !program->is_gone)
            report_check(reporter);
        if (is_over) {
            report_last(reporter);
            return;
        }
        int64_t due = work_ahead(reporter, &schedule);
        if (request_is_open(&control->snapshot))
            due = ns_min(due, schedule.next_snapshot);
        word_wait(&control->doorbell, doorbell, due - now_ns());
    }
}

int watch_main(int argc, char **argv) {
    /* Signals stay blocked to the end: the last report is wanted most when all around are dying. */
    sigset_t signals;
    sigfillset(&signals);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    relax_limits();
    if (argc == 3 && strcmp(argv[1], SEARCHER_ARGUMENT) == 0)
        return searcher_main((int)strtol(argv[2], NULL, 10));

    /* Static, because threads use it until the process is gone. */
    static struct reporter reporter;
    const char *error = argc == 3 ? start(&reporter, argv[2]) : "it needs a generation and a path";
    if (error) {
        complain("`watch` is for libgpuleak.so to start: %s", error);
        return 2;
    }
    serve(&reporter, (uint32_t)strtoul(argv[1], NULL, 10));
    native_holders_stop();
    /* Not exit: NVML's exit handlers could wait on a call that another thread has in progress. */
    _exit(0);
}
