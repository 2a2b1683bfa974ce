#include "tool/holders/frames.h"

#include "tool/holders/expressions.h"

#include <stdlib.h>

enum { MOST_WORDS_TO_FRAME_POINTER = 128 };

/* An aarch64 return address may be signed in its top bits. */
#define ADDRESS_BITS UINT64_C(0x0000ffffffffffff)

enum unwinding { UNWOUND, AT_THE_END, NEEDS_FRAME_POINTER, FAILED };

static Dwarf_Frame *rules_at(struct image *image, uint64_t pc) {
    struct elf_file *file = image ? image_file(image) : NULL;
    Dwarf_Frame *rules = NULL;
    for (int i = 0; file && i < (image->is_users ? 2 : 1); i++) {
        Dwarf_Addr bias = 0;
        Dwarf_CFI *table =
            (i ? dwfl_module_dwarf_cfi : dwfl_module_eh_cfi)(elf_file_module(file), &bias);
        if (table && dwarf_cfi_addrframe(table, pc - image->loaded.bias - bias, &rules) == 0)
            return rules;
    }
    return NULL;
}

/* Returns whether there is a rule for it. One that the callee need not save is lost without. */
static bool restore(const struct machine *machine, Dwarf_Frame *rules, int number,
                    struct native_registers *caller) {
    Dwarf_Op room[3];
    Dwarf_Op *ops = NULL;
    size_t count = 0;
    uint64_t bit = UINT64_C(1) << number;
    if (dwarf_frame_register(rules, number, room, &ops, &count) != 0 || !count) {
        caller->known &= NATIVE_CALLEE_SAVED | ~bit;
        return false;
    }
    struct outcome saved = expression_run(machine, ops, count);
    caller->values[number] =
        saved.type == OUTCOME_ADDRESS ? target_word(machine->target, saved.number) : saved.number;
    caller->known = saved.type == OUTCOME_UNKNOWN ? caller->known & ~bit : caller->known | bit;
    return true;
}

static enum unwinding apply(struct target *target, Dwarf_Frame *rules, struct stack_frame *frame,
                            struct native_registers *caller) {
    struct machine machine = {.target = target, .registers = &frame->registers};
    Dwarf_Op *ops = NULL;
    size_t count = 0;
    bool is_signal = false;
    int link = dwarf_frame_info(rules, NULL, NULL, &is_signal);
    if (link < 0 || link >= NATIVE_REGISTERS || dwarf_frame_cfa(rules, &ops, &count) != 0)
        return FAILED;
    frame->cfa = machine.cfa = expression_run(&machine, ops, count).number;
    if (!frame->cfa)
        return frame->registers.known >> NATIVE_FP & 1 ? FAILED : NEEDS_FRAME_POINTER;
    bool has_caller = false;
    for (int number = 0; number < NATIVE_REGISTERS; number++)
        has_caller |= restore(&machine, rules, number, caller) && number == link;
    caller->values[NATIVE_SP] = frame->cfa;
    caller->known |= UINT64_C(1) << NATIVE_SP;
    caller->pc = (caller->values[link] & ADDRESS_BITS) - !is_signal;
    return has_caller ? UNWOUND : AT_THE_END;
}

static enum unwinding unwind_from(struct images *images, struct native_registers *registers,
                                  struct stack_frame *frames, size_t *count) {
    enum unwinding state = UNWOUND;
    while (state == UNWOUND && *count < MOST_FRAMES) {
        struct stack_frame *frame = &frames[*count];
        *frame = (struct stack_frame){image_at(images, registers->pc), *registers, 0};
        Dwarf_Frame *rules = rules_at(frame->image, registers->pc);
        state = rules ? apply(images->target, rules, frame, registers) : FAILED;
        *count += state <= AT_THE_END;
        free(rules);
    }
    return state;
}

size_t frames_unwind(struct images *images, struct native_registers registers,
                     struct stack_frame frames[MOST_FRAMES], bool *is_whole) {
    size_t count = 0;
    enum unwinding state = unwind_from(images, &registers, frames, &count);
    /* Of another thread the kernel tells only the stack pointer. The frame pointer lies below a
     * return address, from which the rest of the stack can be unwound. */
    for (int i = 0; state == NEEDS_FRAME_POINTER && i < MOST_WORDS_TO_FRAME_POINTER; i += 2) {
        struct native_registers guess = registers;
        size_t guessed_count = count;
        guess.values[NATIVE_FP] = registers.values[NATIVE_SP] + (uint64_t)i * 8;
        guess.known |= UINT64_C(1) << NATIVE_FP;
        if (unwind_from(images, &guess, frames, &guessed_count) == AT_THE_END) {
            state = AT_THE_END;
            count = guessed_count;
        }
    }
    *is_whole = state == AT_THE_END;
    return count;
}
