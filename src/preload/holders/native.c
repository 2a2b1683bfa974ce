#include "preload/holders/native.h"

#include "preload/base/arena.h"
#include "preload/base/clock.h"
#include "preload/base/elf_lookup.h"
#include "preload/holders/native_question.h"
#include "preload/holders/schedule.h"
#include "preload/process/lifecycle.h"
#include "preload/process/reporter.h"
#include "preload/stacks/python.h"
#include "preload/store/requests.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* For storing what was found. */
enum { NS_PER_BLOCK = 300 };

/* All of it is under the lock, and void in a forked child. */
static struct {
    _Atomic uint32_t generation;
    struct lock lock;
    bool is_prepared;
    struct native_question *question; /* it lasts until the reporter has answered */
    size_t question_size;
    struct live_blocks before_destructors;
    uint64_t exit_serial; /* of the newest record then */
    enum walk_end end;
} state;

static bool is_possible(void) {
    if (!recorder_is_started() || store_owner() != getpid() || inside_recorder || python_is_found())
        return false;
    if (atomic_exchange(&state.generation, recorder_generation) != recorder_generation) {
        lock_reset(&state.lock);
        state.is_prepared = false;
        state.exit_serial = state.before_destructors.count = 0;
    }
    return true;
}

static const struct native_answer *answer(void) {
    return ledger_at(ledger->control.native_answer);
}

static bool make_room_for_answer(size_t block_count) {
    size_t most_holders = block_count < NATIVE_MOST_HOLDERS ? block_count : NATIVE_MOST_HOLDERS;
    size_t size = native_answer_size(most_holders, block_count);
    if (size <= ledger->control.native_answer_size)
        return true;
    recorder_lock();
    struct ledger_entry *entry = ledger_reserve(LEDGER_SCRATCH, sizeof *entry + 2 * size);
    if (entry) {
        ledger->control.native_answer = ledger_publish(entry) + sizeof *entry;
        ledger->control.native_answer_size = (uint32_t)(2 * size);
    }
    recorder_unlock();
    return entry;
}

static ledger_ref calling_module(const struct live_block *block) {
    ledger_ref trace = ((const struct ledger_site *)ledger_at(block->site))->key.trace.native;
    const struct ledger_native_stack *stack = ledger_at(trace);
    return trace && stack->entry.size > sizeof *stack ? stack->frames[0].module : 0;
}

static struct native_question *new_question(struct live_blocks blocks) {
    if (state.question)
        pages_free(state.question, state.question_size);
    state.question_size = sizeof *state.question + blocks.count * sizeof *state.question->blocks;
    state.question = pages_resize(NULL, 0, state.question_size);
    if (!state.question || !make_room_for_answer(blocks.count))
        return NULL;
    for (const struct live_block *block = blocks.items; block < blocks.items + blocks.count;
         block++)
        state.question->blocks[state.question->block_count++] = (struct native_block){
            block->start,          block->end,        block->serial,      block->site,
            calling_module(block), block->is_suspect, block->is_temporary};
    question_add_modules(state.question);
    ledger->control.native_question = (uintptr_t)state.question;
    return state.question;
}

static void take_answer(struct live_blocks *blocks) {
    const uint16_t *numbers = (const void *)(answer()->holders + answer()->holder_count);
    size_t kept = 0;
    for (size_t i = 0; i < blocks->count; i++) {
        blocks->items[kept] = blocks->items[i];
        blocks->items[kept].holder = numbers[i];
        kept += numbers[i] <= answer()->holder_count;
    }
    blocks->count = kept;
    state.end = answer()->end == NATIVE_EXHAUSTIVE ? WALK_EXHAUSTIVE : WALK_SATISFIED;
    state.end = answer()->end == NATIVE_STOPPED || blocks->is_partial ? WALK_STOPPED : state.end;
}

/* Gives the blocks their holders, or else leaves none of the blocks. `end_ns` is by clock_exact. */
OUT_OF_LINE static void ask(struct live_blocks *blocks, uint64_t newest_serial, uint64_t end_ns) {
    end_ns -= blocks->count * NS_PER_BLOCK;
    bool is_on_time = !blocks->count || request_native_await(end_ns);
    struct native_question *question = blocks->count && is_on_time ? new_question(*blocks) : NULL;
    if (question) {
        question->deadline_ns = (int64_t)(clock_origin_ns() + end_ns);
        question->newest_serial = newest_serial;
        question->is_at_exit = blocks->is_at_exit;
        question_add_this_thread(question);
        question_add_other_threads(question);
        request_native_search();
        is_on_time = request_native_await(end_ns);
    }
    state.end = is_on_time ? WALK_SATISFIED : WALK_STOPPED;
    if (question && is_on_time && answer()->end != NATIVE_FAILED &&
        native_answer_size(answer()->holder_count, blocks->count) <=
            ledger->control.native_answer_size)
        take_answer(blocks);
    else
        blocks->count = 0;
}

static struct holder_words describe(uint32_t number, void *unused) {
    (void)unused;
    const struct native_holder *holder = &answer()->holders[number - 1];
    return (struct holder_words){.root = holder->root,
                                 .path = holder->path,
                                 .detail = holder->detail,
                                 .lacks_types = holder->lacks_types,
                                 .is_minority = holder->is_minority,
                                 .cause = holder->cause};
}

/* The reporter reads the debug information while the program runs on. One search is for all piles,
 * so no thread waits for another's. */
static bool prepare(void) {
    if (!is_possible() || state.lock.is_held)
        return false;
    lock_take(&state.lock);
    if (!state.is_prepared && request_native_await(0) && new_question((struct live_blocks){0}))
        request_native_search();
    state.is_prepared = true;
    lock_drop(&state.lock);
    return true;
}

static void search_for_piles(void) {
    uint64_t newest_serial = recorder.serial;
    lock_take(&state.lock);
    struct turn turn = schedule_begin(false);
    if (!state.exit_serial && turn.limit_ns >= HOLDERS_PAUSE_NS / 16) {
        struct live_blocks blocks = holders_list_blocks(LANGUAGE_NATIVE, 0, turn.limit_ns);
        ask(&blocks, newest_serial, turn.start_ns + turn.limit_ns);
        holders_store(blocks, state.end, describe, NULL);
        holders_free_blocks(blocks);
    }
    schedule_end(turn);
    lock_drop(&state.lock);
}

static struct live_blocks list_at_exit(void) {
    struct live_blocks blocks = holders_list_blocks_at_exit(LANGUAGE_NATIVE, 2 * HOLDERS_PAUSE_NS);
    if (blocks.count)
        reporter_revive();
    return blocks;
}

void native_holders_before_destructors(void *unused) {
    (void)unused;
    if (!startup_options()->holders || !is_possible() || state.exit_serial)
        return;
    int saved_errno = errno;
    lock_take(&state.lock);
    state.exit_serial = recorder.serial;
    state.before_destructors = list_at_exit();
    ask(&state.before_destructors, 0, clock_exact() + HOLDERS_EXIT_NS);
    lock_drop(&state.lock);
    errno = saved_errno;
}

/* Gives the blocks what that search found, and drops those that it left out. */
static void carry_over(struct live_blocks *blocks) {
    struct live_blocks earlier = state.before_destructors;
    size_t kept = 0;
    for (size_t i = 0; i < blocks->count; i++) {
        const struct live_block *same = holders_find_block(earlier, blocks->items[i].start);
        while (same && same->serial != blocks->items[i].serial)
            same = same > earlier.items && same[-1].start == same->start ? same - 1 : NULL;
        if (same)
            blocks->items[kept++] = *same;
    }
    blocks->count = kept;
}

static bool has_newer_block(struct live_blocks blocks, uint64_t serial) {
    for (size_t i = 0; i < blocks.count; i++)
        if (blocks.items[i].serial > serial)
            return true;
    return false;
}

void native_holders_at_exit(void) {
    if (!startup_options()->holders || !is_possible())
        return;
    lock_take(&state.lock);
    struct live_blocks blocks = list_at_exit();
    bool has_blocks = blocks.count;
    if (has_newer_block(blocks, state.exit_serial))
        ask(&blocks, 0, clock_exact() + HOLDERS_EXIT_NS);
    else
        carry_over(&blocks);
    /* A variable that has the newest says less than what had the whole pile before. */
    for (struct live_block *block = blocks.items; block < blocks.items + blocks.count; block++)
        if (block->holder && describe(block->holder, NULL).cause == CAUSE_OVERWRITTEN &&
            ((const struct ledger_site *)ledger_at(block->site))->found_count > 1)
            block->holder = 0;
    if (has_blocks)
        holders_store(blocks, state.end, describe, NULL);
    holders_free_blocks(blocks);
    lock_drop(&state.lock);
}

static void on_exit_search(int status, void *unused) {
    (void)status;
    native_holders_before_destructors(unused);
}

/* libc's own calls of exit, as in err, pass ours by. By the first GPU call the globals have been
 * constructed, so a handler from then runs before their destructors. */
static void on_recorder_start(void) {
    on_exit(on_exit_search, NULL);
}

void native_holders_prepare(void) {
    static const struct searcher searcher = {prepare, search_for_piles, NULL};
    static char in_this_library;
    if (!startup_options()->holders)
        return;
    schedule_add(LANGUAGE_NATIVE, &searcher);
    recorder_on_start(on_recorder_start);
    /* When main returns, its thread's objects are destroyed first. C++ may be linked in statically,
     * or come with a plug-in, so libc is asked. Before glibc 2.18 only the C++ library can. */
    int (*at_thread_exit)(void (*)(void *), void *, void *) = elf_find("__cxa_thread_atexit_impl");
    if (!at_thread_exit)
        at_thread_exit = elf_find("__cxa_thread_atexit");
    if (at_thread_exit && !modules_we_came_late())
        at_thread_exit(native_holders_before_destructors, NULL, &in_this_library);
}
