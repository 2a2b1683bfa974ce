/* The bracket around a wrapped call, and what is known of the call itself: its name and its stack.
 */
#include "preload/record/handles.h"
#include "preload/record/state.h"

/* Reading the clock twice would be a large part of a quick call's cost. Once an API has been quick
 * many times in a row in a thread, only some of its calls are timed. The stride is odd, so that it
 * does not fall into step with pairs of calls. */
enum { QUICK_NS = 10000, QUICK_STREAK = 256, UNTIMED_STRIDE = 127 };

THREAD_LOCAL struct front *current_front;

static struct thread_state *ready_thread(void) {
    struct thread_state *thread = this_thread;
    if (!thread || thread->generation != recorder_generation)
        thread = thread_attach();
    if (!thread)
        count_dropped();
    return thread;
}

static uint16_t *streak_of(struct thread_state *thread, const struct api *api) {
    return &thread->quick_streaks[atomic_load_explicit(&api->timer, memory_order_relaxed)];
}

static bool is_to_be_timed(struct thread_state *thread, const struct api *api) {
    return api->is_timed &&
           (*streak_of(thread, api) < QUICK_STREAK || ++thread->untimed_calls >= UNTIMED_STRIDE);
}

static inline void enter(struct call *call, struct thread_state *thread, struct api *api,
                         uint64_t subject) {
    call->thread = thread;
    call->errno_address = thread->errno_address;
    call->api = api;
    call->subject = subject;
    call->outer = thread->call;
    call->start_ns = call->end_ns = 0;
    /* An allocation has no use for it, and another core is likely to have its line. */
    call->serial = !subject && api->is_timed
                       ? UINT64_MAX
                       : atomic_load_explicit(&recorder.serial, memory_order_relaxed);
    thread->call = call;
    /* The table's cache misses then fall in the time of the driver's own. */
    if (subject && UNLIKELY(atomic_load_explicit(&handles_are_many, memory_order_relaxed)))
        record_prefetch(subject);
}

OUT_OF_LINE void call_enter(struct call *call, struct api *api, uint64_t subject) {
    struct thread_state *thread = ready_thread();
    struct call *outer = thread ? thread->call : NULL;
    call->thread = NULL;
    if (!thread || (outer && outer->api == api && outer->subject == subject))
        return;
    enter(call, thread, api, subject);
    if (api->is_timed) {
        thread->untimed_calls = 0;
        call->start_ns = clock_now(&thread->clock);
    }
}

bool call_try_enter(struct call *call, struct api *api, uint64_t subject) {
    struct thread_state *thread = this_thread;
    if (UNLIKELY(!thread || thread->generation != started_generation() || inside_recorder ||
                 thread->call || is_to_be_timed(thread, api)))
        return false;
    enter(call, thread, api, subject);
    return true;
}

void call_end(struct call *call) {
    if (call->thread)
        call->thread->call = call->outer;
}

OUT_OF_LINE static void note_duration(struct call *call) {
    if (call->start_ns > call->end_ns)
        call->start_ns = call->end_ns;
    static _Atomic uint8_t timers_given;
    if (!atomic_load_explicit(&call->api->timer, memory_order_relaxed))
        atomic_store(&call->api->timer, atomic_fetch_add(&timers_given, 1) % (MAX_TIMERS - 1) + 1);
    uint16_t *streak = streak_of(call->thread, call->api);
    /* A journal's calls are many and alike, so a sample will do, however slow they are. */
    if (call->end_ns - call->start_ns >= QUICK_NS && !call->thread->journal.site)
        *streak -= *streak / 8;
    else if (*streak < 2 * QUICK_STREAK)
        ++*streak;
}

uint64_t call_time(struct call *call) {
    if (!call->end_ns) {
        call->end_ns = clock_now(&call->thread->clock);
        if (UNLIKELY(call->start_ns))
            note_duration(call);
    }
    return call->end_ns;
}

struct ledger_trace call_trace(struct call *call) {
    inside_recorder++;
    struct ledger_trace trace = tracer_capture(call->thread->tracer, call->thread->lent_script);
    inside_recorder--;
    return trace;
}

ledger_ref record_script_stack(struct call *call) {
    if (!call->thread)
        return 0;
    inside_recorder++;
    ledger_ref stack = tracer_capture_script(call->thread->tracer);
    inside_recorder--;
    return stack;
}

void record_lend_script_stack(struct call *call, ledger_ref stack) {
    if (call->thread)
        call->thread->lent_script = stack;
}

void record_backward_step(struct call *call) {
    if (call->thread && !call->thread->has_run_a_step) {
        call->thread->has_run_a_step = true;
        call->thread->runs_backward = !call->thread->is_main && !record_script_stack(call);
    }
}

bool thread_runs_backward(void) {
    return this_thread && this_thread->runs_backward;
}

ledger_ref call_api(struct call *call) {
    /* The first cudaMalloc also makes the context, which is not what the user asked for. */
    struct api *api =
        UNLIKELY(current_front) && call->api->is_timed ? current_front->api : call->api;
    uint64_t cached = atomic_load_explicit(&api->cached_ref, memory_order_relaxed);
    if (LIKELY(cached >> 32 == recorder_generation))
        return (ledger_ref)cached;
    ledger_ref ref = record_string(api->name);
    if (ref)
        atomic_store_explicit(&api->cached_ref, (uint64_t)recorder_generation << 32 | ref,
                              memory_order_relaxed);
    return ref;
}
