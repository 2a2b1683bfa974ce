/* The library's constructor, and what happens when the program calls exit. */
#include "preload/base/clock.h"
#include "preload/base/libc.h"
#include "preload/base/startup.h"
#include "preload/entry/bare_report.h"
#include "preload/holders/holders.h"
#include "preload/hook/blind.h"
#include "preload/hook/descriptors.h"
#include "preload/process/launch.h"
#include "preload/process/lifecycle.h"
#include "preload/process/reporter.h"
#include "preload/process/streams.h"
#include "preload/store/store.h"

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
    if (!inside_recorder)
        holders_search_globals();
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

static void say_if_no_device(void) {
    const char *api = blind_api_without_device();
    if (api && !recorder_is_forked() && !startup_options()->quiet)
        stderr_line("gpuleak: nothing was checked in %s (pid %d): %s found no device.",
                    program_invocation_short_name, getpid(), api);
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
    if (!store_owner()) {
        say_if_no_device();
        return;
    }
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    if (recorder_is_started())
        report_at_exit(status);
    int exit_code = startup_options()->exit_code;
    if (!exit_code || (status & 0xff) || launch_is_judged_by_run())
        return;
    uint32_t gate = recorder_is_started() ? atomic_load(&ledger->control.gate) : GATE_UNANSWERED;
    if (gate == GATE_UNANSWERED)
        stderr_line("gpuleak: the check failed, because there was no report to judge");
    /* glibc goes on with the remaining handlers and flushes the streams, as _exit would not. */
    if (gate != GATE_PASSED)
        exit(exit_code);
}

/* No report can be waited for here, but the one that follows should know that this was no kill. */
EXPORTED UNSANITIZED void _exit(int status) {
    if (store_owner() == getpid() && recorder_is_started()) {
        ledger->exit_status = status & 0xff;
        ledger->has_quit = true;
    }
    NEXT(_exit)(status);
    __builtin_unreachable();
}

EXPORTED UNSANITIZED void _Exit(int status) {
    _exit(status);
}

__attribute__((constructor)) static void on_load(void) {
    int saved_errno = errno;
    recorder_prepare();
    on_exit(on_program_exit, NULL);
    blind_check_at_load();
    errno = saved_errno;
}
