/* The recorder's own life: loading, the first GPU call, fork and exit. */
#include "preload/base/fork_guard.h"
#include "preload/base/modules.h"
#include "preload/base/stderr.h"
#include "preload/hook/blind.h"
#include "preload/link/requests.h"
#include "preload/process/bare_report.h"
#include "preload/process/launch.h"
#include "preload/process/snapshot_signal.h"
#include "preload/record/handles.h"
#include "preload/record/state.h"
#include "preload/store/intern.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { WIPE_ON_FORK = 18 }; /* MADV_WIPEONFORK, which old headers lack */

static _Atomic uint32_t started_without_page;
static _Atomic uint32_t *started_word = &started_without_page;
const _Atomic uint32_t *_Atomic recorder_started = &started_without_page;
uint32_t recorder_generation = 1;

static struct lock start_lock;
static pid_t started_in; /* the process that tried to start, whether or not it could */
static bool is_forked, parent_had_started;
static struct options options;

static void read_options(void) {
    options_from_environment(&options, NULL, NULL);
}

const struct options *recorder_options(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_options);
    return &options;
}

bool recorder_is_started(void) {
    return is_started();
}

bool recorder_is_forked(void) {
    return is_forked;
}

bool recorder_has_inherited_handles(void) {
    pid_t pid = __atomic_load_n(&started_in, __ATOMIC_RELAXED);
    return parent_had_started || (pid && pid != getpid());
}

/* Other threads may have been in the middle of anything, so the child drops all of it. */
static void forget_parent(void) {
    lock_reset(&start_lock);
    lock_reset(&recorder.lock);
    clock_start();
    is_forked = true;
    if (!started_in)
        return;
    parent_had_started = true;
    started_in = 0;
    atomic_store(started_word, 0);
    recorder_generation++;
    snapshot_signal_forget();
    ledger_forget();
    handles_forget();
    intern_forget();
    records_forget();
    sites_forget();
    ended_forget();
    threads_forget();
    for (struct call *call = this_thread ? this_thread->call : NULL; call; call = call->outer)
        call->thread = NULL;
    if (this_thread)
        this_thread->call = NULL;
}

static void after_fork_in_child(void) {
    int saved_errno = errno;
    fork_guard_after_fork_in_child();
    forget_parent();
    errno = saved_errno;
}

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
    ledger->exit_status = status & 0xff;
    ledger->exit_cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
    ledger->exit_ns = clock_exact();
    flush_standard_output();
    int error = request_exit_report();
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

/* Registered before the program's handlers and the loader's, so it runs after them all. */
static void on_program_exit(int status, void *unused) {
    (void)unused;
    /* A child of vfork or of a bare clone may still see its parent's state. */
    if (started_in && started_in != getpid())
        return;
    if (!inside_recorder)
        blind_check_at_exit();
    if (!started_in)
        return;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    if (is_started())
        report_at_exit(status);
    if (!options.exit_code || (status & 0xff) || launch_is_judged_by_run())
        return;
    uint32_t gate = is_started() ? atomic_load(&ledger->control.gate) : GATE_UNANSWERED;
    if (gate == GATE_UNANSWERED)
        stderr_line("gpuleak: the check failed, because there was no report to judge");
    /* glibc goes on with the remaining handlers and flushes the streams, as _exit would not. */
    if (gate != GATE_PASSED)
        exit(options.exit_code);
}

static void prepare(void) {
    clock_start();
    launch_note_start();
    stderr_note_start();
    modules_note_start();
    threads_prepare();
    pthread_atfork(fork_guard_before_fork, fork_guard_after_fork_in_parent, after_fork_in_child);
}

/* Another library's constructor may call the GPU before ours has run. */
static void prepare_once(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
}

__attribute__((constructor)) static void on_load(void) {
    int saved_errno = errno;
    prepare_once();
    on_exit(on_program_exit, NULL);
    errno = saved_errno;
}

static void mark_started(void) {
    if (started_word == &started_without_page) {
        size_t size = (size_t)getpagesize();
        void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (page != MAP_FAILED) {
            madvise(page, size, WIPE_ON_FORK);
            started_word = page;
            atomic_store(&recorder_started, started_word);
        }
    }
    atomic_store(started_word, recorder_generation);
}

static void start(void) {
    __atomic_store_n(&started_in, getpid(), __ATOMIC_RELAXED);
    if (!launch_ledger(recorder_options()))
        return;
    request_reporter();
    snapshot_signal_install();
    mark_started();
    marks_begin_ledger();
    blind_check_at_start();
}

bool recorder_start(void) {
    if (is_started())
        return true;
    int saved_errno = errno;
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    prepare_once();
    pid_t earlier = __atomic_load_n(&started_in, __ATOMIC_RELAXED);
    if (earlier && earlier != getpid())
        forget_parent();
    lock_take(&start_lock);
    if (!started_in)
        start();
    lock_drop(&start_lock);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    return is_started();
}
