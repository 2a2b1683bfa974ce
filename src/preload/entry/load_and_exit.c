/* The library's constructor, and what happens when the program ends. */
#include "preload/base/clock.h"
#include "preload/base/libc.h"
#include "preload/base/startup.h"
#include "preload/entry/bare_report.h"
#include "preload/holders/holders.h"
#include "preload/holders/native.h"
#include "preload/hook/blind.h"
#include "preload/hook/descriptors.h"
#include "preload/hook/refusal.h"
#include "preload/process/launch.h"
#include "preload/process/lifecycle.h"
#include "preload/process/reporter.h"
#include "preload/process/streams.h"
#include "preload/record/recorder.h"
#include "preload/record/shares.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Without this, output that the program has buffered would come after the report in a shared log.
 * A stream that another thread has locked is left alone: waiting for it could hang. */
static void flush_standard_output(void) {
    if (ftrylockfile(stdout) == 0) {
        fflush_unlocked(stdout);
        funlockfile(stdout);
    }
}

static void report_at_exit(int status) {
    static char cause[128];
    native_holders_at_exit();
    ledger->exit_status = status & 0xff;
    ledger->exit_cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
    ledger->exit_ns = clock_exact();
    flush_standard_output();
    int error = reporter_finish();
    if (!error)
        return;
    if (error == ENOENT)
        snprintf(cause, sizeof cause, "the gpuleak program is not beside the library or on PATH");
    else if (error == ETIMEDOUT)
        snprintf(cause, sizeof cause, "the reporter did not answer");
    else if (error == EBADF)
        snprintf(cause, sizeof cause, "there was no file for a ledger that a reporter could read");
    else
        snprintf(cause, sizeof cause, "the reporter could not be started (%s)", strerror(error));
    bare_report(cause);
}

static void say_what_was_missed(const char *refusal) {
    const char *name = program_invocation_short_name;
    if (startup_options()->quiet)
        return;
    if (refusal)
        stderr_line("gpuleak: nothing was checked in %s (pid %d): %s.", name, getpid(), refusal);
    if (!recorder_is_forked() && blind_to_video_buffers())
        stderr_line("gpuleak: nothing was checked in %s (pid %d): NvBufSurface's buffers are not "
                    "seen, and it made no other GPU object.",
                    name, getpid());
}

/* Only a reporter knows which files those are, and whether they are an earlier run's. */
static void clear_earlier_reports(void) {
    for (int format = 0; format < OUTPUT_COUNT; format++)
        if (startup_options()->outputs[format]) {
            launch_without_report();
            if (recorder_start())
                reporter_finish();
            return;
        }
}

static bool judges_itself(int status) {
    return startup_options()->exit_code && !(status & 0xff) && !launch_is_judged_by_run();
}

/* For after the last report, if there is a ledger. It says what no reporter has said. */
static bool passes_check(const char *refusal) {
    bool has_ledger = store_owner() == getpid() && recorder_is_started();
    uint32_t gate = has_ledger ? atomic_load(&ledger->control.gate) : GATE_UNANSWERED;
    if (refusal && gate != GATE_FAILED && !(has_ledger && record_last_serial())) {
        stderr_line("gpuleak: the check failed: nothing could be checked, because %s", refusal);
        return false;
    }
    if (store_owner() != getpid())
        return true;
    if (gate == GATE_UNANSWERED)
        stderr_line("gpuleak: the check failed, because there was no report to judge");
    return gate == GATE_PASSED;
}

/* Registered before the program's handlers and the loader's, so it runs after them all. */
static void on_program_exit(int status, void *unused) {
    (void)unused;
    /* A child of vfork or of a bare clone may still see its parent's state. */
    if (store_owner() && store_owner() != getpid())
        return;
    if (!inside_recorder)
        blind_check_at_exit();
    descriptors_check_at_exit();
    shares_finish();
    const char *refusal = refusal_at_end();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    if (recorder_is_started())
        report_at_exit(status);
    if (!store_owner() && !inside_recorder)
        say_what_was_missed(refusal);
    bool fails = judges_itself(status) && !passes_check(refusal);
    if (!store_owner() && refusal)
        clear_earlier_reports();
    /* glibc goes on with the remaining handlers and flushes the streams, as _exit would not. */
    if (fails)
        NEXT(exit)(startup_options()->exit_code);
}

/* Returns the status to end with. Only a gate makes the program wait here. The report that follows
 * otherwise should know that this was no kill. */
static int quit(int status, const void *caller) {
    const char *refusal = refusal_at_end();
    if (store_owner() == getpid() && recorder_is_started()) {
        ledger->control.walked_since_serial = 0;
        if (!(status & 0xff))
            holders_search_at_quit(caller);
        ledger->exit_status = status & 0xff;
        ledger->has_quit = true;
        if (judges_itself(status))
            reporter_finish();
    }
    return judges_itself(status) && !passes_check(refusal) ? startup_options()->exit_code : status;
}

static _Atomic bool is_loaded;

UNSANITIZED static _Noreturn void end_at_once(int status, const void *caller) {
    NEXT(_exit)(is_loaded ? quit(status, caller) : status);
    __builtin_unreachable();
}

EXPORTED UNSANITIZED void _exit(int status) {
    end_at_once(status, __builtin_return_address(0));
}

EXPORTED UNSANITIZED void _Exit(int status) {
    end_at_once(status, __builtin_return_address(0));
}

EXPORTED UNSANITIZED void exit(int status) {
    if (is_loaded)
        native_holders_before_destructors(NULL);
    NEXT(exit)(status);
    __builtin_unreachable();
}

static int quick_status;

EXPORTED void quick_exit(int status) {
    quick_status = status;
    NEXT(quick_exit)(status);
    __builtin_unreachable();
}

static void on_quick_exit(void) {
    end_at_once(quick_status, NULL);
}

__attribute__((constructor)) static void on_load(void) {
    int saved_errno = errno;
    recorder_prepare();
    on_exit(on_program_exit, NULL);
    if (!modules_we_came_late())
        at_quick_exit(on_quick_exit);
    native_holders_prepare();
    is_loaded = true;
    blind_check_at_load();
    errno = saved_errno;
}
