/* The key of a Python stack: where each frame's code lies, and how far it has got. It is taken at
 * every allocation, so it reads nothing but the frames. */
#include "preload/base/compiler.h"
#include "preload/stacks/python.h"
#include "preload/stacks/python_code.h"

/* Each frame leads to the next, so a walk would wait for one load after another. But the outer
 * frames lie where they did last time. Going on from that guess, once a branch has checked it, lets
 * the processor run ahead. */
static inline const char *step_out(struct python_reader *reader, const char *link, size_t level) {
    const char **guess = &reader->callers[level % COUNT_OF(reader->callers)];
    const char *caller = *guess;
    __asm__("" : "+r"(caller)); /* or the compiler would use the loaded value, which is equal */
    if (UNLIKELY(*(const char *const *)link != *guess))
        caller = *guess = *(const char *const *)link;
    return caller;
}

/* From 3.11, shutdown leaves a daemon thread's frames as they are until it unmaps them. Before
 * that it frees them, and each step needs a test. */
OUT_OF_LINE static uint64_t key_by_code(struct python_reader *reader, const struct python *python,
                                        const char *frame, size_t most) {
    const struct python_layout layout = *python->layout;
    uint64_t codes = 0;
    uint64_t places = 0;
    size_t expected = reader->frame_count;
    size_t count = 0;
    for (; frame && count < most; count++) {
        uintptr_t code = *(const uintptr_t *)(frame + layout.frame_code);
        /* An index, or from 3.11 the low half of an address. */
        uint64_t instruction = *(const uint32_t *)(frame + layout.frame_instruction);
        bool is_entry = layout.minor == 11 && frame[layout.frame_is_entry];
        codes = codes * KEY_MULTIPLIER + code + is_entry;
        places = places * KEY_MULTIPLIER + (instruction << 32 | python_code_era(code));
        frame = step_out(reader, frame + layout.frame_previous, expected - count);
        if (layout.minor <= 10 && !python_is_sound(python))
            return 0;
    }
    reader->frame_count = count;
    return key_fold(0, codes, places);
}

/* From 3.11 the address of a frame's instruction tells its code too, as long as no code has ended.
 * It is even, which leaves a bit for 3.11's mark of a call from C. */
static uint64_t key_by_instruction(struct python_reader *reader, const struct python_layout *layout,
                                   const char *frame, size_t most, uint32_t ended_codes,
                                   bool has_shims) {
    size_t instruction = layout->frame_instruction;
    size_t previous = layout->frame_previous;
    size_t is_entry = layout->frame_is_entry;
    uint64_t places = 0;
    size_t expected = reader->frame_count;
    size_t count = 0;
    for (; frame && count < most; count++) {
        /* The product does not wait for the last frame's. */
        uintptr_t place = *(const uintptr_t *)(frame + instruction);
        place += has_shims ? 0 : (uint8_t)frame[is_entry];
        places = (places << 7 | places >> 57) + place * KEY_MULTIPLIER;
        frame = step_out(reader, frame + previous, expected - count);
    }
    reader->frame_count = count;
    return key_fold(1, places, ended_codes);
}

HOT uint64_t python_stack_key(struct python_reader *reader, int depth) {
    const struct python *python = python_enter(reader);
    if (!python)
        return 0;
    const char *frame = python_top_frame(python);
    /* One more than is kept tells a stack that is cut. From 3.12 every other may be a shim. */
    bool has_shims = python->layout->minor >= 12;
    size_t reach = (size_t)python_reach(depth);
    size_t most = has_shims ? 2 * reach + 3 : reach + 1;
    uint32_t ended_codes = python_code_ends();
    uint64_t key = 0;
    if (LIKELY(frame && has_shims && ended_codes < FEW_CODE_ENDS))
        key = key_by_instruction(reader, python->layout, frame, most, ended_codes, true);
    else if (frame && python->layout->minor == 11 && ended_codes < FEW_CODE_ENDS)
        key = key_by_instruction(reader, python->layout, frame, most, ended_codes, false);
    else if (frame)
        key = key_by_code(reader, python, frame, most);
    python_leave(reader);
    return key;
}
