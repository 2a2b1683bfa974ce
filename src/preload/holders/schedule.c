#include "preload/holders/schedule.h"

#include "preload/base/clock.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { FREE_SNAPSHOTS = 16, STACK_BYTES = 1 << 20, SHARE_OF_THE_RUN = 200, NS_PER_MS = 1000000 };

/* Searches may take this long, and beyond it their share of the run. */
#define FREE_NS UINT64_C(500000000)

/* A pile that has grown this much since the last search gets a short one at once, rest or no rest:
 * it may be gone by the time that the rest is over. */
enum { OVERDUE_FACTOR = 4, PAUSE_US = 1000 };
#define OVERDUE_NS UINT64_C(30000000)

/* The same for the searches that explain the peak, and the longest of those. */
#define FREE_FOR_PEAK_NS UINT64_C(60000000)
#define PEAK_PAUSE_NS UINT64_C(100000000)
enum { LEAST_PEAK_FOR_ORDINARY_SEARCH = 256 << 20 };

/* The longest search for a snapshot or a check. */
#define ASKED_NS UINT64_C(3000000000)

static const struct searcher *_Atomic searchers[LANGUAGE_COUNT];
static void (*peak_searchers[LANGUAGE_COUNT])(void);

static struct {
    _Atomic uint32_t generation, thread_generation;
    _Atomic uint32_t own_requests; /* the part of `walk.asked` that is not the reporter's */
    _Atomic bool is_woken[LANGUAGE_COUNT];
    _Atomic uint64_t spent_for_peak_ns;
    _Atomic bool has_searched_for_peak;
    _Atomic uint64_t spent_ns, largest_count[LANGUAGE_COUNT];
    _Atomic uint64_t due_count,
        searched_count;         /* of the largest pile: now, and at the last search */
    _Atomic bool has_new_floor; /* so what the last search found is out of date too */
    /* When the program will have run for as long as searches have held it. */
    _Atomic uint64_t rested_ns;
} state;

static bool can_afford(void) {
    return state.spent_ns < FREE_NS + clock_exact() / SHARE_OF_THE_RUN;
}

static uint64_t recent_pause_ns(void) {
    uint64_t now = clock_exact();
    uint64_t rested = state.rested_ns;
    return rested > now ? rested - now : 0;
}

static bool is_overdue(void) {
    return state.has_new_floor ||
           (state.searched_count && state.due_count >= OVERDUE_FACTOR * state.searched_count);
}

bool schedule_must_rest(void) {
    return recent_pause_ns() > HOLDERS_PAUSE_NS / 2 && !is_overdue();
}

void schedule_rest(void) {
    for (bool must = schedule_must_rest(); must && recent_pause_ns() && !is_overdue();)
        usleep(PAUSE_US);
}

struct turn schedule_begin(bool is_asked_for) {
    uint64_t recent = recent_pause_ns();
    uint64_t left = recent < HOLDERS_PAUSE_NS ? HOLDERS_PAUSE_NS - recent : 0;
    left = left < OVERDUE_NS && is_overdue() ? OVERDUE_NS : left;
    state.searched_count = state.due_count;
    state.has_new_floor = false;
    ledger->control.is_walking = true;
    if (!ledger->control.walked_ns)
        ledger->control.walked_ns = 1;
    return (struct turn){is_asked_for ? ASKED_NS : left, clock_exact(), recent, is_asked_for};
}

void schedule_end(struct turn turn) {
    ledger->control.is_walking = false;
    ledger->control.walked_ns = turn.start_ns;
    uint64_t end = clock_exact();
    state.spent_ns += end - turn.start_ns;
    ledger->control.searching_ns += end - turn.start_ns;
    state.rested_ns = turn.is_asked_for ? 0 : end + turn.recent_ns + (end - turn.start_ns);
}

struct turn schedule_begin_for_peak(void) {
    return (struct turn){.limit_ns = PEAK_PAUSE_NS, .start_ns = clock_exact()};
}

void schedule_end_for_peak(struct turn turn) {
    uint64_t spent = clock_exact() - turn.start_ns;
    state.spent_for_peak_ns += spent;
    ledger->control.searching_ns += spent;
}

void schedule_wake(enum language language, uint64_t wait_ns) {
    struct ledger_request *request = &ledger->control.walk;
    state.is_woken[language] = true;
    state.own_requests++;
    uint32_t asked = ++request->asked;
    futex_wake(&request->asked, INT_MAX);
    uint64_t end = clock_exact() + wait_ns;
    for (;;) {
        uint32_t seen = request->answered;
        uint64_t now = clock_exact();
        if ((int32_t)(asked - seen) <= 0 || now >= end || !ledger->control.has_walker)
            return;
        futex_wait(&request->answered, seen, 1 + (int)((end - now) / NS_PER_MS));
    }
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
        for (enum language language = 0; language < LANGUAGE_COUNT; language++) {
            const struct searcher *searcher = searchers[language];
            bool is_woken = atomic_exchange(&state.is_woken[language], false);
            if (searcher && searcher->on_our_thread && (is_for_snapshot || is_woken))
                searcher->on_our_thread(is_for_snapshot);
        }
        reporters_before = reporters;
        request->answered = asked;
        futex_wake(&request->answered, INT_MAX);
    }
    return unused;
}

static void start_thread(void) {
    if (atomic_exchange(&state.thread_generation, recorder_generation) == recorder_generation)
        return;
    state.own_requests = 0;
    pthread_t thread;
    pthread_attr_t attributes;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    ledger->control.has_walker = pthread_create(&thread, &attributes, serve, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
}

/* A forked child has a budget of its own. */
static void start_budget(void) {
    if (atomic_exchange(&state.generation, recorder_generation) == recorder_generation)
        return;
    state.has_searched_for_peak = false;
    state.spent_for_peak_ns = 0;
    state.rested_ns = state.spent_ns = state.due_count = state.searched_count = 0;
    for (enum language language = 0; language < LANGUAGE_COUNT; language++)
        state.largest_count[language] = 0;
}

/* The largest pile is always followed, since it can double only so often. */
static bool is_due(enum language language, uint64_t count) {
    bool is_largest = count >= 2 * state.largest_count[language];
    if (is_largest)
        state.largest_count[language] = count;
    if (count > state.due_count)
        state.due_count = count;
    return is_largest || can_afford();
}

static void search_for_peak(enum language language, uint64_t bytes) {
    if (peak_searchers[language]) {
        if (state.spent_for_peak_ns < FREE_FOR_PEAK_NS + clock_exact() / SHARE_OF_THE_RUN / 2)
            peak_searchers[language]();
    } else if (bytes >= LEAST_PEAK_FOR_ORDINARY_SEARCH && !state.spent_ns &&
               !atomic_exchange(&state.has_searched_for_peak, true)) {
        searchers[language]->on_due();
    }
}

static void on_recorder_news(enum language language, enum walk_reason reason, uint64_t count) {
    const struct searcher *searcher = searchers[language];
    int saved_errno = errno;
    if (searcher && searcher->prepare()) {
        start_budget();
        if (searcher->on_our_thread)
            start_thread();
        if (reason == WALK_FOR_PEAK) {
            search_for_peak(language, count);
        } else if (reason != WALK_NOT_YET && is_due(language, count)) {
            state.has_new_floor |= reason == WALK_FOR_FLOOR;
            searcher->on_due();
        }
    }
    errno = saved_errno;
}

void schedule_add(enum language language, const struct searcher *searcher) {
    searchers[language] = searcher;
    holders_listen(language, on_recorder_news);
}

void schedule_add_for_peak(enum language language, void (*on_peak)(void)) {
    peak_searchers[language] = on_peak;
}
