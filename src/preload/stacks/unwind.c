#include "preload/stacks/unwind.h"

#include "preload/base/arena.h"
#include "preload/base/compiler.h"
#include "preload/stacks/cfi.h"
#include "preload/stacks/key_cache.h"
#include "preload/store/store.h"

#include <signal.h>
#include <stddef.h>
#include <ucontext.h>

enum { RULE_BITS = 14, MAX_OWN_FRAMES = 64 };

/* Never changed once it is in the table, so readers need no lock. */
struct known_rule {
    uintptr_t pc;
    struct known_rule *next;
    struct module *module;
    struct cfi_rule rule;
    bool is_plain; /* a frame of fixed size, or with a frame pointer */
};

enum { INTERRUPTED = 1 }; /* in a frame_id, beside the address of its known_rule */

static struct known_rule *_Atomic rules[1 << RULE_BITS];

static struct known_rule *_Atomic *chain_of(uintptr_t pc) {
    return &rules[pc * 0x9e3779b97f4a7c15 >> (64 - RULE_BITS)];
}

/* On aarch64 a signal handler returns to code that has no unwind information, and is known by its
 * two instructions. Returns NULL for any other address. */
COLD static const struct cfi_rule *signal_rule_at(uintptr_t address) {
#if defined(__aarch64__)
#define SAVED(name) \
    { sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.name), BASE_SP }
    static const struct cfi_rule rule = {SAVED(sp), SAVED(pc), SAVED(regs[29]), true, true};
    const uint32_t *code = (const uint32_t *)address;
    if (address % sizeof *code == 0 && page_is_readable(address & -(uintptr_t)STACK_PAGE) &&
        code[0] == 0xd2801168 /* mov x8, #SYS_rt_sigreturn */ && code[1] == 0xd4000001 /* svc */)
        return &rule;
#endif
    (void)address;
    return NULL;
}

static bool is_plain(const struct cfi_rule *rule) {
    return (rule->cfa.base == BASE_SP || rule->cfa.base == BASE_FP) && !rule->cfa_is_loaded &&
           !rule->is_signal_frame && rule->return_address.base == BASE_CFA &&
           (rule->frame_pointer.base == BASE_NONE ||
            (rule->frame_pointer.base == BASE_CFA && rule->frame_pointer.offset));
}

COLD static const struct known_rule *learn_rule(uintptr_t pc) {
    struct module *module = module_at(pc);
    struct known_rule *known = module ? arena_alloc(sizeof *known) : NULL;
    if (!known)
        return NULL;
    known->pc = pc;
    known->module = module;
    const struct cfi_rule *signal_rule = signal_rule_at(pc + 1);
    known->rule = signal_rule ? *signal_rule : cfi_rule_at(module->eh_frame_hdr, pc);
    known->is_plain = is_plain(&known->rule);
    known->next = atomic_load(chain_of(pc));
    while (!atomic_compare_exchange_weak(chain_of(pc), &known->next, known)) {
    }
    return known;
}

static inline const struct known_rule *rule_for(uintptr_t pc) {
    const struct known_rule *known = atomic_load_explicit(chain_of(pc), memory_order_acquire);
    for (; known; known = known->next)
        if (known->pc == pc &&
            atomic_load_explicit(&known->module->is_loaded, memory_order_relaxed))
            return known;
    return learn_rule(pc);
}

struct cursor {
    struct registers at;
    uintptr_t fp_address; /* if not 0, `fp` is still to be loaded from here */
    bool fp_is_lost;
    uintptr_t *words;
    size_t word_count, max_words;
    struct readable *readable;
};

UNSANITIZED static inline bool load(struct cursor *cursor, uintptr_t address, uintptr_t *value) {
    struct readable *readable = cursor->readable;
    if (address % sizeof address || ((address < readable->start || address >= readable->end) &&
                                     !readable_reach(readable, address)))
        return false;
    *value = *(const uintptr_t *)address;
    if (cursor->word_count < cursor->max_words)
        cursor->words[cursor->word_count] = address;
    cursor->word_count++;
    return true;
}

/* The frame pointer is loaded only when a rule needs it. In optimised code that register holds any
 * value, and a walk that depended on it would never be seen again. */
UNSANITIZED static inline uintptr_t address_of(struct cursor *cursor, struct cfi_place place,
                                               uintptr_t cfa) {
    uintptr_t offset = (uintptr_t)(intptr_t)place.offset;
    if (place.base == BASE_CFA)
        return cfa + offset;
    if (place.base == BASE_SP)
        return cursor->at.sp + offset;
    if (place.base != BASE_FP || cursor->fp_is_lost ||
        (cursor->fp_address && !load(cursor, cursor->fp_address, &cursor->at.fp)))
        return 0;
    cursor->fp_address = 0;
    return cursor->at.fp + offset;
}

static inline uintptr_t without_signature(uintptr_t address) {
#if defined(__aarch64__)
    register uintptr_t link __asm__("x30") = address;
    __asm__("hint 7" : "+r"(link)); /* xpaclri, which older cores skip */
    return link;
#else
    return address;
#endif
}

UNSANITIZED static inline bool step(struct cursor *cursor, const struct cfi_rule *rule) {
    uintptr_t cfa = address_of(cursor, rule->cfa, 0);
    if (!cfa || (rule->cfa_is_loaded && !load(cursor, cfa, &cfa)) ||
        (cfa <= cursor->at.sp && !rule->is_signal_frame))
        return false;
    uintptr_t return_address = address_of(cursor, rule->return_address, cfa);
    uintptr_t fp_address = address_of(cursor, rule->frame_pointer, cfa);
    if (!return_address || !load(cursor, return_address, &cursor->at.pc))
        return false;
    if (rule->frame_pointer.base != BASE_NONE) {
        cursor->fp_address = fp_address;
        cursor->fp_is_lost = !fp_address;
    }
    cursor->at.pc = without_signature(cursor->at.pc);
    cursor->at.sp = cfa;
    return cursor->at.pc != 0;
}

static inline struct plain_frame *place_on(struct trail *trail, uintptr_t sp) {
    return &trail->frames[sp / 16 % COUNT_OF(trail->frames)];
}

static void add_to_trail(struct trail *trail, struct registers at, const struct known_rule *known) {
    const struct cfi_rule *rule = &known->rule;
    *place_on(trail, at.sp) = (struct plain_frame){
        .pc = at.pc,
        .id = known->module->is_ours ? 0 : (frame_id)known,
        .cfa = rule->cfa.offset,
        .return_address = rule->return_address.offset,
        .frame_pointer = rule->frame_pointer.base == BASE_CFA ? rule->frame_pointer.offset : 0,
        .is_from_fp = rule->cfa.base == BASE_FP,
    };
}

/* Does what `step` would for as long as the trail has the frames, and nothing is out of the
 * ordinary. It makes no calls, so that all it needs stays in registers. */
UNSANITIZED OUT_OF_LINE static void follow_trail(struct cursor *cursor, struct walk *walk) {
    const uintptr_t start = cursor->readable->start, size = cursor->readable->end - start;
    uintptr_t pc = cursor->at.pc, sp = cursor->at.sp;
    struct trail *trail = walk->trail;
    uintptr_t *word = cursor->words + cursor->word_count;
    frame_id *frame = walk->frames + walk->frame_count;
    uint64_t key = walk->key;
    size_t steps = walk->max_frames - walk->frame_count;
    if (cursor->word_count + 2 * steps > cursor->max_words)
        return;
    for (; steps; steps--) {
        const struct plain_frame *plain = place_on(trail, sp);
        if (plain->pc != pc)
            break;
        uintptr_t cfa = sp + (uintptr_t)(intptr_t)plain->cfa;
        if (plain->is_from_fp) {
            uintptr_t address = cursor->fp_address;
            if (cursor->fp_is_lost || !address || address % sizeof address ||
                address - start >= size)
                break;
            cursor->at.fp = *(const uintptr_t *)address;
            cursor->fp_address = 0;
            *word++ = address;
            cfa = cursor->at.fp + (uintptr_t)(intptr_t)plain->cfa;
        }
        uintptr_t address = cfa + (uintptr_t)(intptr_t)plain->return_address;
        if (cfa <= sp || address % sizeof address || address - start >= size)
            break;
        uintptr_t next = *(const uintptr_t *)address;
        if (!without_signature(next))
            break;
        *word++ = address;
        if (plain->frame_pointer) {
            cursor->fp_address = cfa + (uintptr_t)(intptr_t)plain->frame_pointer;
            cursor->fp_is_lost = false;
        }
        *frame = plain->id;
        frame += plain->id != 0;
        key = key_fold(key, plain->id, 0);
        pc = without_signature(next);
        sp = cfa;
    }
    cursor->at.pc = pc;
    cursor->at.sp = sp;
    cursor->word_count = (size_t)(word - cursor->words);
    walk->frame_count = (size_t)(frame - walk->frames);
    walk->key = key;
}

UNSANITIZED HOT void unwind(struct registers registers, struct walk *walk) {
    struct cursor cursor = {.at = registers,
                            .words = walk->words,
                            .max_words = walk->max_words,
                            .readable = walk->readable};
    bool interrupted = true;
    bool goes_on = true;
    walk->frame_count = walk->key = 0;
    for (int own_frames = 0; goes_on && own_frames < MAX_OWN_FRAMES;) {
        if (walk->trail && !interrupted)
            follow_trail(&cursor, walk);
        /* A return address may already belong to the next function. */
        const struct known_rule *known = rule_for(cursor.at.pc - !interrupted);
        frame_id id = 0;
        if (known && known->module->is_ours)
            own_frames++;
        else if (walk->frame_count == walk->max_frames)
            break;
        else
            walk->frames[walk->frame_count++] = id = known ? (frame_id)known | interrupted : 0;
        walk->key = key_fold(walk->key, id, 0);
        if (walk->trail && known && known->is_plain && !interrupted)
            add_to_trail(walk->trail, cursor.at, known);
        /* Under qemu, a handler returns to a page that is in no module. */
        const struct cfi_rule *rule = known ? &known->rule : signal_rule_at(cursor.at.pc);
        goes_on = rule && step(&cursor, rule);
        interrupted = goes_on && rule->is_signal_frame;
    }
    walk->truncated = goes_on;
    walk->key = key_fold(walk->key, walk->frame_count, walk->truncated);
    walk->word_count = cursor.word_count;
}

uintptr_t unwind_address(frame_id frame) {
    const struct known_rule *known = (const struct known_rule *)(frame & ~(frame_id)INTERRUPTED);
    return known ? known->pc : 0;
}

struct ledger_native_frame unwind_describe(frame_id frame) {
    const struct known_rule *known = (const struct known_rule *)(frame & ~(frame_id)INTERRUPTED);
    bool interrupted = frame & INTERRUPTED;
    if (!known)
        return (struct ledger_native_frame){0};
    return (struct ledger_native_frame){known->pc + !interrupted - known->module->bias,
                                        record_module(known->module), interrupted};
}
