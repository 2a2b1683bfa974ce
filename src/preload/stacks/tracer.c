/* Programs allocate from the same stacks over and over, so each thread keeps memos of its walks:
 * the stack pointer, the interpreted stack's key, and where each word lay that the walk read. If
 * those words have the same digest again, the stack is the same.
 *
 * Between two allocations a framework runs enough code to empty the nearer caches, so a memo is
 * small. A loop comes to its stacks in the same order each time, so each memo names the one that
 * followed it, which is fetched ahead and tried first. */
#include "preload/stacks/tracer.h"

#include "preload/base/arena.h"
#include "preload/stacks/native.h"
#include "preload/stacks/script.h"
#include "preload/store/store.h"

enum {
    WAYS = 4,
    SET_BITS = 3,
    SCRIPT_SET_BITS = 10,
    WALKS_WITHOUT_SCRIPT_SETS = 64,
    LANES = 4,
    USUAL_MEMO_BYTES = 192,
    /* After so many misses in a row, only some calls use the memos. */
    MISSES_BEFORE_REST = 64,
    RESTING_STRIDE = 7,
};

struct memo {
    uintptr_t sp; /* 0 for one that matches nothing */
    uint64_t tag, digest;
    struct memo *next;
    struct ledger_trace trace;
    ledger_ref note;
    uint16_t count; /* a multiple of LANES */
    uint16_t farthest;
    uint16_t python_frames;
    uint16_t offsets[]; /* in words, from `sp` */
};

struct tracer {
    uint64_t valid_for;           /* the generation and the modules' epoch */
    struct memo *last, *expected; /* the latter followed the former last time */
    const char *true_name;
    uint64_t misses_in_a_row;
    struct script_reader script;
    struct native_reader *native;
    uint64_t walks;
    struct memo *blank;                     /* stands for a trace that has no memo */
    struct memo *sets[1 << SET_BITS][WAYS]; /* the latest to be added or found comes first */
    /* A framework has thousands of stacks, but few under any one stack of its script. */
    struct memo *(*script_sets)[WAYS];
};

struct tracer *tracer_new(int depth) {
    struct tracer *tracer = arena_alloc(sizeof *tracer);
    struct memo *blank = arena_alloc(sizeof *blank);
    struct native_reader *native = native_reader_new(depth);
    if (!tracer || !blank || !native)
        return NULL;
    tracer->script.depth = depth;
    tracer->native = native;
    tracer->last = tracer->expected = tracer->blank = blank->next = blank;
    return tracer;
}

UNSANITIZED static inline uint64_t digest_of(const struct memo *memo, struct registers registers) {
    const uintptr_t *stack = (const uintptr_t *)registers.sp;
    uint64_t lanes[LANES] = {registers.fp};
    for (const uint16_t *at = memo->offsets; at != memo->offsets + memo->count; at += LANES)
#pragma GCC unroll 4
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] = lanes[lane] * KEY_MULTIPLIER + stack[at[lane]];
    return key_fold(key_fold(0, lanes[0], lanes[1]), lanes[2], lanes[3]);
}

/* If the stack differs, the words are any, so they are read only where all is mapped. */
UNSANITIZED static inline bool matches(const struct memo *memo, struct registers registers,
                                       uint64_t tag) {
    return LIKELY(memo->sp == registers.sp) && LIKELY(memo->tag == tag) &&
           LIKELY(own_stack_holds(memo->sp, memo->sp + memo->farthest * sizeof(uintptr_t))) &&
           LIKELY(digest_of(memo, registers) == memo->digest);
}

static struct memo *move_to_front(struct memo **set, int way) {
    struct memo *moved = set[way];
    for (; way > 0; way--)
        set[way] = set[way - 1];
    return set[0] = moved;
}

/* The script's key, or the stack that stands in for it, at this state of the process. */
static uint64_t tag_of(const struct tracer *tracer, uint64_t key, ledger_ref lent_script) {
    return (key ? key : lent_script) + tracer->valid_for * KEY_MULTIPLIER;
}

static struct memo **set_for(struct tracer *tracer, uintptr_t sp, uint64_t tag) {
    bool has_script = tag != tag_of(tracer, 0, 0);
    if (has_script && !tracer->script_sets && tracer->walks >= WALKS_WITHOUT_SCRIPT_SETS)
        tracer->script_sets = arena_alloc(sizeof *tracer->script_sets << SCRIPT_SET_BITS);
    uint64_t hash = key_fold(0, sp, tag);
    return has_script && tracer->script_sets ? tracer->script_sets[hash >> (64 - SCRIPT_SET_BITS)]
                                             : tracer->sets[hash >> (64 - SET_BITS)];
}

/* Most of a Python program's native frames are the interpreter's. Reports leave those out, and the
 * script's key tells their story, so of each run only the first return address is listed. */
UNSANITIZED static bool list_words(struct memo *memo, struct native_stack stack, uintptr_t sp,
                                   bool has_python) {
    bool is_in_python = false;
    memo->count = memo->farthest = 0;
    for (size_t i = 0; i < stack.word_count; i++) {
        uintptr_t offset = (stack.words[i] - sp) / sizeof(uintptr_t);
        if (offset > UINT16_MAX)
            return false;
        uintptr_t value = *(const uintptr_t *)stack.words[i];
        bool was_in_python = is_in_python;
        bool is_frame_pointer = own_stack_holds(value, value);
        is_in_python = is_frame_pointer ? was_in_python : has_python && python_is_at(value);
        if (!was_in_python || !is_in_python)
            memo->offsets[memo->count++] = (uint16_t)offset;
        memo->farthest = offset > memo->farthest ? (uint16_t)offset : memo->farthest;
    }
    while (memo->count % LANES)
        memo->offsets[memo->count++] = memo->offsets[0];
    return own_stack_holds(sp, sp + memo->farthest * sizeof(uintptr_t));
}

/* Takes the place of the oldest in the set. Gives the blank where there can be no memo. */
static struct memo *remember(struct tracer *tracer, struct memo **set, struct native_stack stack,
                             struct registers registers) {
    if (!own_stack_holds(registers.sp, registers.sp))
        own_stack_reach(registers.sp);
    if (!stack.ref || !stack.word_count || !own_stack_holds(registers.sp, registers.sp))
        return tracer->blank;
    size_t most_words = native_most_words(tracer->script.depth) + LANES;
    if (!set[WAYS - 1])
        set[WAYS - 1] = arena_alloc(sizeof(struct memo) + most_words * sizeof(uint16_t));
    if (!set[WAYS - 1])
        return tracer->blank;
    struct memo *memo = move_to_front(set, WAYS - 1);
    memo->next = memo;
    memo->sp = list_words(memo, stack, registers.sp, tracer->script.python_key) ? registers.sp : 0;
    memo->digest = memo->sp ? digest_of(memo, registers) : 0;
    return memo;
}

OUT_OF_LINE static struct memo *find_or_walk(struct tracer *tracer, struct registers registers,
                                             uint64_t key, ledger_ref lent_script) {
    uint64_t tag = tag_of(tracer, key, lent_script);
    struct memo **set = set_for(tracer, registers.sp, tag);
    bool is_resting =
        tracer->misses_in_a_row > MISSES_BEFORE_REST && tracer->misses_in_a_row % RESTING_STRIDE;
    for (int way = 0; !is_resting && way < WAYS && set[way]; way++) {
        if (matches(set[way], registers, tag)) {
            tracer->misses_in_a_row = 0;
            return move_to_front(set, way);
        }
    }
    tracer->walks++;
    tracer->misses_in_a_row++;
    uint32_t changes = modules_changes();
    struct native_stack native = native_stack_walk(tracer->native, registers);
    /* The walk may have been the first to meet an interpreter. */
    if (changes != modules_changes())
        key = script_stack_key(&tracer->script);
    struct script_stack script = {0};
    if (key)
        script = script_stack_of(&tracer->script, key);
    tracer->true_name = script.true_name;
    bool is_lasting = !key || (script.ref && !script.true_name);
    struct memo *memo =
        is_lasting && !is_resting ? remember(tracer, set, native, registers) : tracer->blank;
    memo->tag = tag_of(tracer, key, lent_script);
    memo->trace = (struct ledger_trace){native.ref, script.ref ? script.ref : lent_script};
    memo->note = 0;
    memo->python_frames = (uint16_t)tracer->script.python.frame_count;
    return memo;
}

COLD static void start_anew(struct tracer *tracer, uint64_t valid_for) {
    tracer->valid_for = valid_for;
    native_reader_forget(tracer->native);
}

static inline uint64_t take_script_key(struct tracer *tracer) {
    tracer->script.python.frame_count = tracer->expected->python_frames;
    return script_stack_key(&tracer->script);
}

UNSANITIZED HOT struct ledger_trace tracer_capture(struct tracer *tracer, ledger_ref lent_script) {
    struct registers registers;
    READ_REGISTERS(registers);
    uint64_t valid_for = (uint64_t)recorder_generation << 32 | modules_epoch();
    if (UNLIKELY(tracer->valid_for != valid_for))
        start_anew(tracer, valid_for);
    struct memo *memo = tracer->expected;
    uint64_t key = take_script_key(tracer);
    tracer->true_name = NULL;
    if (UNLIKELY(!matches(memo, registers, tag_of(tracer, key, lent_script)))) {
        memo = find_or_walk(tracer, registers, key, lent_script);
        tracer->last->next = memo;
    } else {
        tracer->misses_in_a_row = 0;
    }
    tracer->last = memo;
    tracer->expected = memo->next;
#pragma GCC unroll 4
    for (size_t at = 0; at < USUAL_MEMO_BYTES; at += CACHE_LINE)
        __builtin_prefetch((const char *)memo->next + at);
    return memo->trace;
}

ledger_ref *tracer_note(struct tracer *tracer) {
    return &tracer->last->note;
}

const char *tracer_true_name(const struct tracer *tracer) {
    return tracer->true_name;
}

ledger_ref tracer_capture_script(struct tracer *tracer) {
    uint64_t key = take_script_key(tracer);
    return key ? script_stack_of(&tracer->script, key).ref : 0;
}
