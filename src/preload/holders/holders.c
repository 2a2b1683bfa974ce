/* Decides when to walk Python's objects, and gets the GIL for that. The main thread does it between
 * two of its own instructions. For any other thread, and for the reporter, a thread of ours does.
 */
#include "preload/holders/holders.h"

#include "preload/base/clock.h"
#include "preload/holders/autograd.h"
#include "preload/holders/code_names.h"
#include "preload/holders/collector.h"
#include "preload/holders/walk.h"
#include "preload/record/holders.h"
#include "preload/stacks/python.h"
#include "preload/stacks/python_api.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    FREE_SNAPSHOTS = 16,
    WALKER_STACK_BYTES = 1 << 20,
    SHARE_OF_THE_RUN = 200,
    MOST_PAUSES = 300,
    PAUSE_US = 1000
};

/* Walks may take this long, and beyond it their share of the run. */
#define FREE_NS UINT64_C(500000000)

/* The longest walk for a snapshot or a check. */
#define ASKED_NS UINT64_C(3000000000)

static struct {
    _Atomic uint32_t generation; /* in which our thread was started */
    _Atomic bool is_ready, is_wanted, is_pending, has_been_wanted, has_stopped;
    _Atomic uint32_t is_in_python; /* our thread is, or is about to be */
    _Atomic uint32_t own_requests; /* the part of `walk.asked` that is not the reporter's */
    _Atomic uint64_t spent_ns, largest_count;
    _Atomic uint64_t
        rested_ns;   /* when the program will have run for as long as walks have held it */
    bool is_walking; /* under the GIL */
    bool runs_in_first_thread; /* so that one is the interpreter's main thread */
} state;

static bool can_afford(void) {
    return state.spent_ns < FREE_NS + clock_exact() / SHARE_OF_THE_RUN;
}

/* Walks that follow each other closely are one pause to the program, and share its limit. */
static uint64_t recent_pause_ns(void) {
    uint64_t now = clock_exact();
    uint64_t rested = state.rested_ns;
    return rested > now ? rested - now : 0;
}

static bool must_rest(void) {
    return recent_pause_ns() > HOLDERS_PAUSE_NS / 2;
}

static void walk(bool is_asked_for, uint64_t since_serial) {
    if (state.is_walking || state.has_stopped || !recorder_is_started())
        return;
    int saved_errno = errno;
    uint64_t start = clock_exact();
    uint64_t recent = recent_pause_ns();
    uint64_t left = HOLDERS_PAUSE_NS - (recent < HOLDERS_PAUSE_NS ? recent : HOLDERS_PAUSE_NS);
    ledger->control.is_walking = state.is_walking = true;
    if (!ledger->control.walked_ns)
        ledger->control.walked_ns = 1;
    state.is_wanted = false;
    bool is_complete = walk_python(is_asked_for, since_serial, is_asked_for ? ASKED_NS : left);
    ledger->control.walked_since_serial = is_complete ? since_serial : 0;
    ledger->control.is_walking = state.is_walking = false;
    ledger->control.walked_ns = start;
    uint64_t end = clock_exact();
    state.spent_ns += end - start;
    state.rested_ns = is_asked_for ? 0 : end + recent + (end - start);
    errno = saved_errno;
}

static void wake_thread(void) {
    state.own_requests++;
    ledger->control.walk.asked++;
    futex_wake(&ledger->control.walk.asked, INT_MAX);
}

static int walk_if_wanted(void *unused) {
    (void)unused;
    state.is_pending = false;
    if (state.is_wanted && state.generation == recorder_generation &&
        (must_rest() || autograd_is_running()))
        wake_thread();
    else if (state.is_wanted)
        walk(false, 0);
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
    if (!is_asked_for && must_rest())
        usleep((useconds_t)(recent_pause_ns() / 1000));
    state.is_in_python = true;
    if (!state.has_stopped && py.Py_IsInitialized()) {
        int gil = py.PyGILState_Ensure();
        wait_for_backward();
        if (is_asked_for || state.is_wanted)
            walk(is_asked_for,
                 is_asked_for ? atomic_exchange(&ledger->control.walk_since_serial, 0) : 0);
        py.PyGILState_Release(gil);
    }
    state.is_in_python = false;
    futex_wake(&state.is_in_python, INT_MAX);
}

static void *serve(void *unused) {
    prctl(PR_SET_NAME, "gpuleak");
    struct ledger_request *request = &ledger->control.walk;
    for (uint32_t reporters_before = 0;;) {
        uint32_t asked = request->asked;
        uint32_t reporters = asked - state.own_requests;
        if (asked == request->answered) {
            futex_wait(&request->asked, asked, 0);
            continue;
        }
        /* A snapshot now and then is the user's wish. A stream of them is held to the budget. */
        bool is_for_snapshot =
            (int32_t)(reporters - reporters_before) > 0 &&
            (reporters < FREE_SNAPSHOTS || can_afford() || ledger->control.walk_since_serial);
        if (is_for_snapshot || state.is_wanted)
            walk_with_gil(is_for_snapshot);
        reporters_before = reporters;
        request->answered = asked;
        futex_wake(&request->answered, INT_MAX);
    }
    return unused;
}

static void start_thread(void) {
    if (atomic_exchange(&state.generation, recorder_generation) == recorder_generation)
        return;
    state.is_in_python = state.own_requests = 0;
    state.is_pending = state.is_walking = false;
    state.rested_ns = state.spent_ns = state.largest_count = 0;
    pthread_t thread;
    pthread_attr_t attributes;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, WALKER_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    ledger->control.has_walker = pthread_create(&thread, &attributes, serve, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
}

static void ask_for_walk(void) {
    long thread = syscall(SYS_gettid);
    state.is_wanted = true;
    if (thread == getpid() && state.runs_in_first_thread) {
        if (!atomic_exchange(&state.is_pending, true) && py.Py_AddPendingCall(walk_if_wanted, NULL))
            state.is_pending = false;
        return;
    }
    wake_thread();
}

/* The largest pile is always followed, since it can double only so often. */
static void on_recorder_news(enum walk_reason reason, uint64_t count) {
    if (state.has_stopped || !py.Py_IsInitialized())
        return;
    int saved_errno = errno;
    start_thread();
    bool is_largest = count >= 2 * state.largest_count;
    if (reason != WALK_NOT_YET)
        state.has_been_wanted = true;
    if (reason != WALK_NOT_YET && (is_largest || can_afford())) {
        state.largest_count = is_largest ? count : state.largest_count;
        ask_for_walk();
    }
    errno = saved_errno;
}

/* Asking for the GIL of an interpreter that has shut down would crash. */
static py_ref before_shutdown(py_ref self, py_ref arguments, py_ref keywords) {
    (void)self, (void)arguments, (void)keywords;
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
        py.Py_IsInitialized() && py.PyGILState_Check())
        walk(false, 1);
}

void holders_prepare_python(void) {
    static struct py_method handler = PYTHON_FUNCTION("gpuleak", before_shutdown);
    static bool has_tried;
    if (has_tried || !startup_options()->holders || !python_api_find())
        return;
    has_tried = true;
    py_ref registry = collector_find() ? py.PyImport_ImportModule("atexit") : NULL;
    py_ref function = registry ? py.PyCFunction_NewEx(&handler, NULL, NULL) : NULL;
    py_ref result = function ? py.PyObject_CallMethod(registry, "register", "(O)", function) : NULL;
    state.is_ready = result;
    if (result) {
        code_names_start();
        holders_listen(on_recorder_news);
    }
    state.runs_in_first_thread = syscall(SYS_gettid) == getpid();
    py.Py_DecRef(result);
    py.Py_DecRef(function);
    py.Py_DecRef(registry);
    py.PyErr_Clear();
}
