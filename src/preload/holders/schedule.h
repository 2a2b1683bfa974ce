/* Decides when to search for holders, and for how long. How to search is each language's own. */
#pragma once

#include "preload/record/holders.h"

/* The longest that a search may hold the program up, unless the user has asked for it. */
#define HOLDERS_PAUSE_NS UINT64_C(270000000)

/* The gate must not depend on the machine's speed, and an exit waits for its report anyway. */
#define HOLDERS_EXIT_NS UINT64_C(2500000000)

/* The first two are called in the allocating thread, after the real call and outside the lock. */
struct searcher {
    /* A search may soon be due. Returns false if there can be none now. It must not wait, and is
     * called again before each `on_due`. */
    bool (*prepare)(void);
    /* A pile has appeared or doubled, or memory has run out. */
    void (*on_due)(void);
    /* Called on a thread of ours: after schedule_wake, and when the reporter asks, as for a
     * snapshot. A language with NULL here costs the program no thread. */
    void (*on_our_thread)(bool is_asked_for);
};

/* From now on it is told of the piles whose stacks are in that language. */
void schedule_add(enum language language, const struct searcher *searcher);

/* Like `on_due`, for a search that only explains the peak. In a language without one, a large
 * program gets one ordinary search for that. */
void schedule_add_for_peak(enum language language, void (*on_peak)(void));

/* Has our thread call that language's `on_our_thread`, and waits for so long at most. */
void schedule_wake(enum language language, uint64_t wait_ns);

/* Searches that follow each other closely are one pause to the program, and share its limit. The
 * first tells whether the next should be put off, if it can be, and the second sleeps for so long.
 */
bool schedule_must_rest(void);
void schedule_rest(void);

struct turn {
    uint64_t limit_ns;
    uint64_t start_ns, recent_ns;
    bool is_asked_for;
};

/* Every search lies between these two, or the next two. Those for the peak have a budget of their
 * own, so that a pile's never waits for them. */
struct turn schedule_begin(bool is_asked_for);
void schedule_end(struct turn turn);
struct turn schedule_begin_for_peak(void);
void schedule_end_for_peak(struct turn turn);
