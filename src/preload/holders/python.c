/* Gets the GIL for a walk of Python's objects. The main thread walks between two of its own
 * instructions. For any other thread, and for the reporter, a thread of ours does. */
#include "preload/holders/holders.h"

#include "preload/holders/autograd.h"
#include "preload/holders/code_names.h"
#include "preload/holders/collector.h"
#include "preload/holders/walk.h"
#include "preload/record/holders.h"
#include "preload/stacks/python.h"
#include "preload/stacks/python_api.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_PAUSES = 300, PAUSE_US = 1000, MOST_PUT_OFF = 256, WIPED_BYTES = 16 << 10 };

static struct {
    _Atomic uint32_t generation; /* in which a search was last prepared */
    _Atomic bool is_ready, is_wanted, is_pending, has_been_wanted, has_stopped;
    _Atomic bool is_wanted_for_peak;
    unsigned times_put_off;
    _Atomic uint32_t is_in_python; /* our thread is, or is about to be */
    bool is_walking;               /* under the GIL */
    bool has_tried, is_exiting;
    bool runs_in_later_thread; /* the interpreter's main thread is not the process's first */
} state;

static void get_ready(void);

/* A walk handles the address of every block. Any that it left on the stack could get into the unset
 * parts of a kernel's arguments, and make that block look used. */
OUT_OF_LINE static void wipe_stack(void) {
    char used[WIPED_BYTES];
    memset(used, 0, sizeof used);
    __asm__ volatile("" : : "m"(used));
}

static bool may_walk(void) {
    return state.is_ready && !state.is_walking && !state.has_stopped && recorder_is_started();
}

static void walk(bool is_asked_for, uint64_t since_serial) {
    if (!may_walk())
        return;
    int saved_errno = errno;
    struct turn turn = schedule_begin(is_asked_for);
    state.is_walking = true;
    state.is_wanted = false;
    collector_watch_calls();
    bool is_complete =
        walk_python(is_asked_for, since_serial, state.is_exiting ? HOLDERS_EXIT_NS : turn.limit_ns);
    ledger->control.walked_since_serial = is_complete ? since_serial : 0;
    state.is_walking = false;
    schedule_end(turn);
    errno = saved_errno;
}

static void walk_for_peak(void) {
    if (!atomic_exchange(&state.is_wanted_for_peak, false) || !may_walk() ||
        state.generation != recorder_generation)
        return;
    int saved_errno = errno;
    struct turn turn = schedule_begin_for_peak();
    state.is_walking = true;
    walk_python_for_peak(turn.limit_ns);
    state.is_walking = false;
    schedule_end_for_peak(turn);
    errno = saved_errno;
}

static void ask_main_thread(void);

static int walk_if_wanted(void *unused) {
    (void)unused;
    state.is_pending = false;
    holders_prepare_python();
    if (state.is_wanted && state.generation == recorder_generation &&
        (schedule_must_rest() || autograd_is_running()))
        schedule_wake(LANGUAGE_PYTHON, 0);
    else if (state.is_wanted)
        walk(false, 0);
    /* A peak in backward() brings us here as that returns, a few instructions too early to read the
     * gradients. */
    if (state.is_wanted_for_peak && state.is_ready && !state.has_stopped && autograd_is_running() &&
        ++state.times_put_off % MOST_PUT_OFF)
        ask_main_thread();
    else
        walk_for_peak();
    wipe_stack();
    return 0;
}

/* A walk that falls between two runs of backward() can say more. */
static void wait_for_backward(void) {
    for (int i = 0; i < MOST_PAUSES && !state.has_stopped && autograd_is_running(); i++) {
        void *thread = py.PyEval_SaveThread();
        usleep(PAUSE_US);
        py.PyEval_RestoreThread(thread);
    }
}

static void walk_with_gil(bool is_asked_for) {
    if (!state.is_wanted && !state.is_wanted_for_peak &&
        !(is_asked_for && state.generation == recorder_generation))
        return;
    if (!is_asked_for)
        schedule_rest();
    state.is_in_python = true;
    if (!state.has_stopped && py.Py_IsInitialized()) {
        int gil = py.PyGILState_Ensure();
        get_ready();
        wait_for_backward();
        if (is_asked_for || state.is_wanted)
            walk(is_asked_for,
                 is_asked_for ? atomic_exchange(&ledger->control.walk_since_serial, 0) : 0);
        walk_for_peak();
        py.PyGILState_Release(gil);
    }
    state.is_in_python = false;
    futex_wake(&state.is_in_python, INT_MAX);
}

static void ask_main_thread(void) {
    if (!atomic_exchange(&state.is_pending, true) && py.Py_AddPendingCall(walk_if_wanted, NULL))
        state.is_pending = false;
}

static bool prepare(void) {
    if (state.has_stopped || !startup_options()->holders || !python_api_find() ||
        !py.Py_IsInitialized())
        return false;
    if (atomic_exchange(&state.generation, recorder_generation) != recorder_generation) {
        state.is_in_python = 0;
        state.is_pending = state.is_walking = false;
    }
    if (!state.is_ready)
        ask_main_thread();
    return true;
}

static void ask_for_walk(void) {
    long thread = syscall(SYS_gettid);
    state.is_wanted = state.has_been_wanted = true;
    if (thread == getpid() && !state.runs_in_later_thread) {
        ask_main_thread();
        return;
    }
    schedule_wake(LANGUAGE_PYTHON, 0);
}

static void ask_for_walk_at_peak(void) {
    state.is_wanted_for_peak = true;
    if ((syscall(SYS_gettid) == getpid() || thread_runs_backward()) && !state.runs_in_later_thread)
        ask_main_thread();
    else
        schedule_wake(LANGUAGE_PYTHON, 0);
}

__attribute__((constructor)) static void add_searcher(void) {
    static const struct searcher searcher = {prepare, ask_for_walk, walk_with_gil};
    schedule_add_for_peak(LANGUAGE_PYTHON, ask_for_walk_at_peak);
    schedule_add(LANGUAGE_PYTHON, &searcher);
}

/* Asking for the GIL of an interpreter that has shut down would crash. */
static py_ref before_shutdown(py_ref self, py_ref arguments, py_ref keywords) {
    (void)self, (void)arguments, (void)keywords;
    state.is_exiting = true;
    if (state.has_been_wanted)
        walk(false, 0);
    state.has_stopped = true;
    code_names_stop();
    if (recorder_is_started() && state.generation == recorder_generation) {
        ledger->control.has_walker = false;
        void *thread = state.is_in_python ? py.PyEval_SaveThread() : NULL;
        while (state.is_in_python)
            futex_wait(&state.is_in_python, true, 0);
        if (thread)
            py.PyEval_RestoreThread(thread);
    }
    return py.Py_BuildValue("");
}

void holders_search_at_quit(const void *caller) {
    if (state.is_ready && !inside_recorder && python_is_at((uintptr_t)caller) &&
        py.Py_IsInitialized() && py.PyGILState_Check()) {
        state.is_exiting = true;
        walk(false, 1);
    }
}

static void get_ready(void) {
    static struct py_method handler = PYTHON_FUNCTION("gpuleak", before_shutdown);
    if (state.has_tried)
        return;
    state.has_tried = true;
    py_ref registry = collector_find() ? py.PyImport_ImportModule("atexit") : NULL;
    py_ref function = registry ? py.PyCFunction_NewEx(&handler, NULL, NULL) : NULL;
    py_ref result = function ? py.PyObject_CallMethod(registry, "register", "(O)", function) : NULL;
    state.is_ready = result;
    if (result)
        code_names_start();
    else
        state.has_stopped = true;
    py.Py_DecRef(result);
    py.Py_DecRef(function);
    py.Py_DecRef(registry);
    py.PyErr_Clear();
}

void holders_prepare_python(void) {
    if (state.has_tried || !startup_options()->holders || !python_api_find())
        return;
    state.runs_in_later_thread = syscall(SYS_gettid) != getpid();
    get_ready();
}
