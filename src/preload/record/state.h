/* What the recorder's own files share. Wrappers use recorder.h. */
#pragma once

#include "preload/base/deadline.h"
#include "preload/record/journal.h"
#include "preload/record/recorder.h"
#include "preload/stacks/tracer.h"

/* Large blocks that a thread has released since its last allocation. */
struct large_release {
    struct ledger_trace trace;
    ledger_ref site;
    uint64_t count, bytes;
};

enum { MAX_LARGE_RELEASES = 4, MAX_TIMERS = 64 };

/* What every call needs comes first. */
struct thread_state {
    struct call *call; /* the innermost one in progress */
    int *errno_address;
    struct tracer *tracer;
    uint32_t generation;
    uint32_t number;  /* greater than that of any earlier thread */
    ledger_ref entry; /* its LEDGER_THREAD, or 0 */
    ledger_ref spare; /* a free record that is still in this core's cache, or 0 */
    ledger_ref
        last_memory;      /* the last record with bytes that it made, which may have ended; or 0 */
    ledger_ref last_pool; /* that record's SITE_POOL_TOTAL; or 0 */
    ledger_ref lent_script; /* for when it has no script stack of its own; or 0 */
    unsigned untimed_calls;
    bool is_main;
    bool runs_backward, has_run_a_step;
    struct ledger_trace use_trace; /* of its latest command, while the timeline is open */
    uint64_t walk_count;           /* for holders_announce; 0 when there is nothing to say */
    size_t large_release_count;
    struct journal journal;
    struct thread_clock clock;
    uint16_t quick_streaks[MAX_TIMERS];
    struct large_release large_releases[MAX_LARGE_RELEASES];
    struct thread_state *next_free;
};

/* In these scopes the same handle can be live many times over. The table has the newest, and each
 * has the one before it in its `link`. */
static inline bool scope_is_stacked(uint32_t scope) {
    return scope == SCOPE_PARENT || scope == SCOPE_OWN_BLOCK ||
           scope >= sizeof(struct ledger_header);
}

/* audit.c, under the lock and between events. It does nothing in an optimised build. */
void audit_if_due(void);

/* calls.c. These take the lock themselves. */
struct ledger_trace call_trace(struct call *call);
ledger_ref call_api(struct call *call);

/* threads.c */
extern THREAD_LOCAL struct thread_state *this_thread;
void threads_note_top(struct ledger_lives *lives); /* for before its top is raised */
void threads_prepare(void);
struct thread_state *thread_attach(void);  /* NULL without memory */
void thread_lost_record(ledger_ref entry); /* under the lock */
void threads_forget(void);

/* sites.c. The site of a creation, or 0 without room; it takes the lock itself. */
ledger_ref site_of(struct call *call, const struct creation *creation);
void site_prefetch_accounts(const struct ledger_site *site);
void sites_forget(void);

/* Under the lock. They return the time of the event, which never goes back. */
uint64_t site_gain(struct ledger_site *site, uint64_t bytes, uint64_t now);
void site_enlarge(struct ledger_site *site, uint64_t bytes, uint64_t now);
uint64_t site_lose(struct ledger_site *site, uint64_t bytes, uint64_t now);
/* Adds handles that came and went, to a site that is busy: one whose buckets are wide. */
bool site_is_busy(const struct ledger_site *site);
void site_add_pairs(struct ledger_site *site, uint64_t count, uint64_t bytes);
/* Whether its next event starts a bucket of the history. The exact time, which would be a tenth of
 * what a pool's block costs, matters little for the others. */
bool site_needs_the_time(const struct ledger_site *site);
/* Its count or its bytes have a new top, so its history has something to tell again. */
void site_note_top(struct ledger_site *site);
/* Moves a record to its site's twin: see SITE_RELEASED. Returns false without room. */
bool site_hand_to_driver(struct ledger_record *record, uint64_t now);

/* records.c. Starts to fetch what a release of this handle will need; it takes the lock itself. */
void record_prefetch(uint64_t handle);

/* Under the lock. */
void record_free_spare(struct thread_state *thread);
void record_take_over(struct ledger_record *record); /* from a journal, live or not */
struct ledger_record *record_lookup(struct key key);
struct ledger_record *record_lookup_anywhere(uint64_t handle);
typedef void record_visitor(struct ledger_record *record, void *context);
void records_visit(record_visitor *visit, void *context);
void records_visit_until(record_visitor *visit, void *context, struct deadline *deadline);
/* The next few live ones, going round and round. */
void records_visit_some(record_visitor *visit, void *context);
void records_forget(void);

/* labels.c, under the lock. The second is for a record that has a label. */
void label_set(struct ledger_record *record, const char *text);
void label_remove(struct ledger_record *record);
void labels_forget(void);

/* lives.c, under the lock: after the site's accounts have gained a record, and when the program has
 * let go of one. */
void lives_note_birth(struct ledger_site *site, struct ledger_record *record, uint64_t serial);
void lives_note_death(struct ledger_record *record);

/* watch.c, under the lock. The first decides which blocks to watch. The second is for a record that
 * has flags, and gives its life. */
void use_note_birth(struct ledger_record *record, uint64_t serial, bool is_top);
struct ledger_lifetime use_note_death(struct ledger_record *record);
bool use_watch(struct ledger_record *record); /* whether its use will be seen */
void use_unwatch(struct ledger_record *record);
void use_forget(void);

/* pools.c, under the lock. */
ledger_ref pool_total(ledger_ref name, enum gpu_api gpu_api, bool is_on_host);
void pools_open_totals(void);
uint64_t pools_count_blocks(void); /* that are live */
void pool_find_segment(struct thread_state *thread, const struct ledger_record *block);
void pools_keep_layout(void);
void pools_forget(void);

/* holders.c. While the thread runs a collection that the program asked for, each death is noted. */
extern THREAD_LOCAL int holders_asked_collections;
void holders_note_collection(struct ledger_lives *lives);

/* Also there. The first is under the lock, for a new top. The last two follow once the lock is
 * dropped. */
void holders_note_birth(struct thread_state *thread, struct ledger_site *site);
void holders_note_old_block(struct thread_state *thread, struct ledger_site *site);
void holders_note_death(const struct ledger_record *record); /* with RECORD_FOUND */
void holders_announce(struct thread_state *thread, bool has_failed);
void holders_announce_peak(enum language language, uint64_t bytes); /* likewise */
enum language holders_language_of(const struct ledger_site *site);

/* ended.c: the handles that were released last, to recognise a second release. Only ended_site may
 * be called without the lock; it gives 0 for a handle that is not remembered. */
void ended_add(uint64_t handle, ledger_ref site);
void ended_remove(uint64_t handle);
ledger_ref ended_site(uint64_t handle);
void ended_forget(void);

/* notes.c */
void note_large_release(struct call *call, ledger_ref site, uint64_t bytes);
void note_handovers(struct thread_state *thread, ledger_ref next_site); /* under the lock */

/* peak_watch.c, under the lock. The second takes back what turns out to be a pool's segment. */
extern bool peak_is_watched;
void peak_watch_change(const struct ledger_site *site, int64_t bytes);
void peak_watch_forget(uint64_t segment_bytes);
uint64_t peak_watch_room(void); /* by which use can rise without a new peak */

/* marks.c and cells.c: they store what the program said before its first GPU call. */
void marks_begin_ledger(void);
void cells_begin_ledger(void);
