/* Each thread's state, and its entry in the ledger. Both are used again after the thread ends, so a
 * program that starts a thread for each request does not make the recorder grow. */
#include "preload/base/arena.h"
#include "preload/record/state.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

THREAD_LOCAL struct thread_state *this_thread;

static uint32_t thread_count, ended_thread_count;
static pthread_key_t exit_key;
static bool has_exit_key;
static struct thread_state *free_states;
static ledger_ref free_entries; /* linked by `id` */

static void recycle_if_unused(struct ledger_thread *entry) {
    if (UNLIKELY(entry->ended) && !entry->records) {
        entry->id = free_entries;
        free_entries = ledger_ref_of(entry);
    }
}

void thread_lost_record(ledger_ref entry) {
    struct ledger_thread *thread = ledger_at(entry);
    thread->records--;
    recycle_if_unused(thread);
}

static void detach(void *state) {
    struct thread_state *thread = state;
    this_thread = NULL;
    recorder_lock();
    bool is_current = thread->generation == started_generation();
    if (is_current)
        journal_close(&thread->journal);
    if (is_current && thread->entry) {
        struct ledger_thread *entry = ledger_at(thread->entry);
        entry->ended = !thread->is_main;
        ended_thread_count++;
        recycle_if_unused(entry);
    }
    if (is_current)
        record_free_spare(thread);
    thread->next_free = free_states;
    free_states = thread;
    recorder_unlock();
}

void thread_lasts_to_the_exit(void) {
    if (this_thread)
        this_thread->is_main = true;
}

void threads_prepare(void) {
    has_exit_key = pthread_key_create(&exit_key, detach) == 0;
}

static ledger_ref new_entry(void) {
    struct ledger_thread *entry = NULL;
    if (free_entries) {
        entry = ledger_at(free_entries);
        free_entries = entry->id;
    } else {
        entry = ledger_reserve(LEDGER_THREAD, sizeof *entry);
        if (!entry)
            return 0;
        ledger_publish(entry);
    }
    entry->id = (uint32_t)syscall(SYS_gettid);
    entry->ended = false;
    prctl(PR_GET_NAME, entry->name);
    return ledger_ref_of(entry);
}

static struct thread_state *new_state(void) {
    struct thread_state *thread = free_states;
    if (!thread) {
        thread = arena_alloc(sizeof *thread);
        return thread && (thread->tracer = tracer_new(startup_options()->depth)) ? thread : NULL;
    }
    free_states = thread->next_free;
    thread->call = NULL;
    return thread;
}

struct thread_state *thread_attach(void) {
    int saved_errno = errno;
    recorder_lock();
    struct thread_state *thread = this_thread ? this_thread : new_state();
    if (thread) {
        thread->generation = recorder_generation;
        thread->is_main = thread->runs_backward = thread->has_run_a_step = false;
        thread->number = ++thread_count;
        thread->entry = new_entry();
        thread->errno_address = &errno;
        thread->spare = thread->last_memory = thread->last_pool = thread->lent_script = 0;
        thread->large_release_count = 0;
        memset(thread->quick_streaks, 0, sizeof thread->quick_streaks);
        memset(&thread->journal, 0, sizeof thread->journal);
        memset(&thread->clock, 0, sizeof thread->clock);
    }
    recorder_unlock();
    this_thread = thread;
    if (thread && has_exit_key)
        pthread_setspecific(exit_key, thread);
    errno = saved_errno;
    return thread;
}

void threads_forget(void) {
    free_states = NULL;
    free_entries = 0;
}

void threads_note_top(struct ledger_lives *lives) {
    if (!lives->top_count)
        lives->ended_before = ended_thread_count;
    if (this_thread && this_thread->number > lives->newest_thread) {
        lives->newest_thread = this_thread->number;
        lives->threads++;
        lives->threads_ended = ended_thread_count - lives->ended_before;
    }
}
