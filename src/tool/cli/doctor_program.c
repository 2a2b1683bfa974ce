/* The user's program: its file, or a process that runs it. */
#include "tool/base/figures.h"
#include "tool/base/memory.h"
#include "tool/cli/doctor.h"
#include "tool/cli/library_path.h"
#include "tool/cli/target.h"
#include "tool/probe/executable.h"
#include "tool/probe/process.h"
#include "tool/watch/ledger_report.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OTHER_WAYS "use `gpuleak snapshot PID`, or choose another with GPULEAK_SIGNAL"

static bool is_interpreter(const struct executable *executable) {
    const char *name = basename(executable->path);
    return executable->is_script || strncmp(name, "python", strlen("python")) == 0 ||
           strcmp(name, "java") == 0;
}

/* Returns whether the library can get in. */
static bool check_file(const struct executable *executable) {
    const char *path = executable->path;
    const char *obstacle = executable_obstacle(executable);
    if (obstacle)
        doctor_say(HEALTH_PROBLEM, "%s %s", path, obstacle);
    else if (executable->is_set_id)
        doctor_say(
            HEALTH_PROBLEM,
            "%s is setuid or setgid: for users other than you, the loader ignores LD_PRELOAD",
            path);
    else if (executable->is_elf)
        doctor_say(HEALTH_OK, "LD_PRELOAD reaches %s", path);
    else
        doctor_say(HEALTH_NOTE, "%s cannot be read as a program or a #! script", path);
    if (obstacle || !executable->is_elf || is_interpreter(executable))
        return !obstacle;
    if (elf_has_debug_info(path))
        doctor_say(HEALTH_OK, "%s has debug info", path);
    else
        doctor_say(HEALTH_NOTE,
                   "%s has no debug info, so reports give no lines: build it with -g, and do not "
                   "strip it",
                   path);
    return true;
}

static bool may_catch_signals(const char *path) {
    static const char *const calls[] = {"sigaction", "signal",   "__sysv_signal", "sigset",
                                        "sigwait",   "signalfd", "sigwaitinfo",   "sigtimedwait"};
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        if (elf_has_dynamic_symbol(path, calls[i]))
            return true;
    return false;
}

/* What is ignored or blocked here will be so in the program, which is started from the same shell.
 */
static void check_signal(int number, const char *path) {
    const char *name = doctor_signal_name(number);
    struct sigaction action;
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    if (!number || sigaction(number, NULL, &action) != 0)
        doctor_say(HEALTH_NOTE, "GPULEAK_SIGNAL is none: use `gpuleak snapshot PID`");
    else if (action.sa_handler == SIG_IGN || sigismember(&blocked, number))
        doctor_say(HEALTH_NOTE, "%s is taken: it is %s in what is started from here; " OTHER_WAYS,
                   name, action.sa_handler == SIG_IGN ? "ignored" : "blocked");
    else if (path && may_catch_signals(path))
        doctor_say(HEALTH_NOTE,
                   "%s handles signals, so %s may be taken; `gpuleak doctor PID` tells while it "
                   "runs. If so, " OTHER_WAYS,
                   path, name);
    else if (number == SIGUSR1 && getenv("SLURM_JOB_ID"))
        doctor_say(HEALTH_NOTE, "Slurm jobs often take %s for requeueing; " OTHER_WAYS, name);
    else
        doctor_say(HEALTH_OK, "%s is free for snapshots", name);
}

void doctor_check_program(const char *name, const struct options *options) {
    struct executable executable;
    int error = name ? executable_inspect(name, &executable) : 0;
    if (error && executable.is_script)
        doctor_say(HEALTH_PROBLEM, "%s cannot be run: its interpreter %s: %s", name,
                   executable.path, strerror(error));
    else if (error)
        doctor_say(HEALTH_PROBLEM, "%s cannot be run: %s", name, strerror(error));
    else if (!name || check_file(&executable))
        check_signal(options->signal, name ? executable.path : NULL);
}

static void check_recording(pid_t pid, int ledger) {
    struct ledger_header header;
    struct symbols *symbols = symbols_new(pid, false);
    const char *error = ledger_read_header(ledger, &header);
    struct report *report =
        error ? NULL : ledger_report(ledger, symbols, (struct read_options){0}, NULL, &error);
    symbols_free(symbols);
    if (!report) {
        doctor_say(HEALTH_PROBLEM, "the ledger of process %d cannot be read: %s", pid, error);
        return;
    }
    doctor_say(HEALTH_OK, "process %d is watched; handles made so far: %s", pid,
               format_count(report->totals.allocations).text);
    for (size_t i = 0; i < report->judged.blind_spots.count; i++)
        doctor_say(HEALTH_PROBLEM, "%s", report->judged.blind_spots.items[i]);
    report_free(report);

    const char *name = doctor_signal_name((int)header.signal_number);
    if (header.signal_state == SIGNAL_TAKEN)
        doctor_say(HEALTH_PROBLEM,
                   "%s is taken by the program, so it gives no snapshot: " OTHER_WAYS, name);
    else if (header.signal_state == SIGNAL_OURS)
        doctor_say(HEALTH_OK,
                   "%s gives a snapshot, unless the program has taken it since it began "
                   "to use the GPU",
                   name);
    else
        doctor_say(HEALTH_NOTE, "it has no snapshot signal: use `gpuleak snapshot %d`", pid);
    if (!header.control.reporter_pid)
        doctor_say(HEALTH_PROBLEM,
                   "no reporter has started for it: gpuleak must be beside " LIBRARY_NAME
                   ", under its prefix or on PATH");
}

void doctor_check_process(pid_t pid) {
    const char *error = NULL;
    int ledger = target_find_ledger(&pid, &error);
    int cause = errno;
    char *link = memory_format("/proc/%d/exe", pid);
    char *path = realpath(link, NULL);
    struct executable executable;
    if (path && executable_inspect(path, &executable) == 0)
        check_file(&executable);
    free(path);
    free(link);

    if (ledger >= 0) {
        check_recording(pid, ledger);
        close(ledger);
    } else if (cause == ENOENT && process_has_mapped(pid, LIBRARY_NAME)) {
        doctor_say(HEALTH_NOTE,
                   "process %d has loaded " LIBRARY_NAME ", and has not used a GPU yet", pid);
    } else {
        doctor_say(HEALTH_PROBLEM, "process %d: %s", pid, error);
    }
}
