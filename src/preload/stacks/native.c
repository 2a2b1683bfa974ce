/* Programs allocate from the same few stacks over and over, so each thread keeps a memo of its
 * latest walks: the stack pointer, and every word of the stack that the walk read. If these are the
 * same again, so is the stack. The words are compared from the inside out, and each is one that a
 * full walk would read if all before it match, so the comparison is exact and as safe as a walk. */
#include "preload/stacks/native.h"

#include "preload/base/arena.h"
#include "preload/base/compiler.h"
#include "preload/base/elf_lookup.h"
#include "preload/stacks/key_cache.h"
#include "preload/stacks/unwind.h"
#include "preload/store/store.h"

#include <string.h>

enum {
    MEMO_SET_BITS = 3,
    SCRIPT_SET_BITS = 8,
    MEMO_WAYS = 4,
    OWN_WORDS = 24, /* for the recorder's frames */
    WALKS_WITHOUT_TRAIL = 64,
    /* After so many misses in a row, only some calls try the memo. */
    MISSES_BEFORE_REST = 64,
    RESTING_STRIDE = 7,
};

struct memo {
    uintptr_t sp, fp;
    ledger_ref stack;
    uint32_t word_count;
    struct stack_word *words;
};

struct native_state {
    uint64_t valid_for;                               /* the generation and the modules' epoch */
    struct memo memos[1 << MEMO_SET_BITS][MEMO_WAYS]; /* the latest to be used comes first */
    /* A framework has hundreds of stacks, but few under any one stack of its script. */
    struct memo (*script_memos)[MEMO_WAYS];
    struct readable readable;
    struct trail *trail; /* only for a thread that the memo does not serve */
    uint64_t walks, misses_in_a_row;
    frame_id *ids;
    /* The body of a LEDGER_NATIVE_STACK. */
    uint64_t truncated;
    struct ledger_native_frame frames[];
};

UNSANITIZED static inline bool matches(const struct memo *memo, struct registers registers) {
    if (memo->sp != registers.sp || memo->fp != registers.fp)
        return false;
    const struct stack_word *end = memo->words + memo->word_count;
#pragma GCC unroll 4
    for (const struct stack_word *word = memo->words; word != end; word++)
        if (*(const volatile uintptr_t *)word->address != word->value)
            return false;
    return true;
}

static void move_to_front(struct memo *set, int way) {
    struct memo moved = set[way];
    for (; way > 0; way--)
        set[way] = set[way - 1];
    set[0] = moved;
}

static ledger_ref stack_of(struct native_state *state, const struct walk *walk) {
    ledger_ref stack = key_cache_get(walk->key);
    if (stack)
        return stack;
    state->truncated = walk->truncated;
    for (size_t i = 0; i < walk->frame_count; i++)
        state->frames[i] = unwind_describe(walk->frames[i]);
    stack = record_intern(LEDGER_NATIVE_STACK, &state->truncated,
                          sizeof state->truncated + walk->frame_count * sizeof *state->frames);
    if (stack)
        key_cache_put(walk->key, stack);
    return stack;
}

OUT_OF_LINE static ledger_ref walk_and_remember(struct native_state *state, struct memo *set,
                                                struct registers registers, size_t depth) {
    size_t max_words = 2 * depth + OWN_WORDS;
    move_to_front(set, MEMO_WAYS - 1);
    if (!set->words)
        set->words = arena_alloc(max_words * sizeof *set->words);
    state->misses_in_a_row++;
    if (++state->walks == WALKS_WITHOUT_TRAIL)
        state->trail = arena_alloc(sizeof *state->trail);
    struct walk walk = {.readable = &state->readable,
                        .trail = state->trail,
                        .frames = state->ids,
                        .max_frames = depth,
                        .words = set->words,
                        .max_words = set->words ? max_words : 0};
    unwind(registers, &walk);
    set->stack = stack_of(state, &walk);
    set->sp = set->stack && set->words && walk.word_count <= max_words ? registers.sp : 0;
    set->fp = registers.fp;
    set->word_count = (uint32_t)walk.word_count;
    return set->stack;
}

COLD static struct native_state *refresh(void **state_pointer, int depth, uint64_t valid_for) {
    if (!*state_pointer)
        *state_pointer =
            arena_alloc(sizeof(struct native_state) +
                        (size_t)depth * (sizeof(struct ledger_native_frame) + sizeof(frame_id)));
    struct native_state *state = *state_pointer;
    if (!state)
        return NULL;
    state->ids = (frame_id *)(state->frames + depth);
    state->valid_for = valid_for;
    for (size_t set = 0; set < COUNT_OF(state->memos); set++)
        for (int way = 0; way < MEMO_WAYS; way++)
            state->memos[set][way].sp = 0;
    for (size_t set = 0; state->script_memos && set < 1 << SCRIPT_SET_BITS; set++)
        for (int way = 0; way < MEMO_WAYS; way++)
            state->script_memos[set][way].sp = 0;
    if (state->trail)
        memset(state->trail, 0, sizeof *state->trail);
    return state;
}

static inline struct memo *set_for(struct native_state *state, uintptr_t sp, ledger_ref script) {
    if (script && !state->script_memos && state->walks >= WALKS_WITHOUT_TRAIL)
        state->script_memos = arena_alloc(sizeof *state->script_memos << SCRIPT_SET_BITS);
    if (script && state->script_memos)
        return state->script_memos[key_fold(0, sp, script) >> (64 - SCRIPT_SET_BITS)];
    return state->memos[sp * 0x9e3779b97f4a7c15 >> (64 - MEMO_SET_BITS)];
}

UNSANITIZED OUT_OF_LINE ledger_ref native_stack_capture(void **state_pointer, int depth,
                                                        ledger_ref script) {
    struct registers registers;
    READ_REGISTERS(registers);
    uint64_t valid_for = (uint64_t)recorder_generation << 32 | modules_epoch();
    struct native_state *state = *state_pointer;
    if (UNLIKELY(!state || state->valid_for != valid_for) &&
        !(state = refresh(state_pointer, depth, valid_for)))
        return 0;
    struct memo *set = set_for(state, registers.sp, script);
    bool is_resting = UNLIKELY(state->misses_in_a_row > MISSES_BEFORE_REST) &&
                      state->misses_in_a_row % RESTING_STRIDE;
    for (int way = 0; !is_resting && way < MEMO_WAYS; way++) {
        if (matches(&set[way], registers)) {
            state->misses_in_a_row = 0;
            if (way)
                move_to_front(set, way);
            return set->stack;
        }
    }
    ledger_ref stack = walk_and_remember(state, set, registers, (size_t)depth);
    __asm__ volatile(""); /* not a tail call: the walk starts from this frame */
    return stack;
}

bool native_stack_is_in_exit(void) {
    /* exit does nothing but call the function that runs the handlers. */
    enum { EXIT_BYTES = 40, DEPTH = 48 };
    frame_id frames[DEPTH];
    struct readable readable = {0};
    struct walk walk = {.readable = &readable, .frames = frames, .max_frames = DEPTH};
    struct registers registers;
    READ_REGISTERS(registers);
    unwind(registers, &walk);
    uintptr_t exit_address = (uintptr_t)elf_find_beside(elf_find("gnu_get_libc_version"), "exit");
    struct module *libc = module_at(exit_address);
    for (size_t i = 0; libc && i < walk.frame_count; i++) {
        struct ledger_native_frame frame = unwind_describe(frames[i]);
        if (frame.module == record_module(libc) &&
            frame.address + libc->bias - exit_address <= EXIT_BYTES)
            return true;
    }
    return false;
}
