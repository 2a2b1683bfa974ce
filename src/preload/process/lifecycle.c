#include "preload/process/lifecycle.h"

#include "preload/base/fork_guard.h"
#include "preload/base/libc.h"
#include "preload/process/children.h"
#include "preload/process/launch.h"
#include "preload/process/reporter.h"
#include "preload/process/snapshot_signal.h"
#include "preload/process/streams.h"
#include "preload/record/handles.h"
#include "preload/record/state.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

static struct lock start_lock;
static bool is_forked;
static void (*_Atomic on_start)(void);

void recorder_on_start(void (*callback)(void)) {
    on_start = callback;
}

bool recorder_is_forked(void) {
    return is_forked;
}

/* Other threads may have been in the middle of anything, so the child drops all of it. */
static void forget_parent(void) {
    lock_reset(&start_lock);
    lock_reset(&recorder.lock);
    clock_start();
    streams_note_fork();
    is_forked = true;
    if (!store_owner())
        return;
    store_forget();
    handles_forget();
    records_forget();
    sites_forget();
    ended_forget();
    use_forget();
    pools_forget();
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

static void prepare(void) {
    clock_start();
    modules_note_start();
    libc_prepare();
    startup_note();
    streams_note_start();
    children_prepare();
    threads_prepare();
    if (!modules_we_came_late())
        snapshot_signal_install();
    pthread_atfork(fork_guard_before_fork, fork_guard_after_fork_in_parent, after_fork_in_child);
}

void recorder_prepare(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
}

static void start(void) {
    store_claim();
    if (!launch_ledger())
        return;
    reporter_start();
    store_mark_started();
    snapshot_signal_install();
    marks_begin_ledger();
    if (on_start)
        on_start();
}

bool recorder_start(void) {
    if (recorder_is_started())
        return true;
    int saved_errno = errno;
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    recorder_prepare();
    if (store_owner() && store_owner() != getpid())
        forget_parent();
    lock_take(&start_lock);
    if (!store_owner())
        start();
    lock_drop(&start_lock);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    return recorder_is_started();
}
