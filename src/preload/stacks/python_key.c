/* The key of a Python stack: where each frame's code lies, and how far it has got. It is taken at
 * every allocation, so it reads nothing but the frames. */
#include "preload/base/compiler.h"
#include "preload/stacks/python.h"
#include "preload/stacks/python_code.h"

/* Each frame leads to the next, so the cache misses of a walk would come one after another. Most of
 * the frames lie where they did last time. */
static void prefetch_links(const struct python_reader *reader) {
    for (const char *const *link = reader->links; link < reader->links + reader->link_count;
         link += 4)
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++)
            __builtin_prefetch(link[i]);
}

static inline const char *step_out(struct python_reader *reader, const char *link, size_t count) {
    reader->links[count % COUNT_OF(reader->links)] = link;
    return *(const char *const *)link;
}

static void keep_links(struct python_reader *reader, size_t count) {
    reader->link_count = count < COUNT_OF(reader->links) ? count : COUNT_OF(reader->links);
}

/* From 3.11, shutdown leaves a daemon thread's frames as they are until it unmaps them. Before
 * that it frees them, and each step needs a test. */
OUT_OF_LINE static uint64_t key_by_code(struct python_reader *reader, const struct python *python,
                                        const char *frame, size_t most) {
    const struct python_layout layout = *python->layout;
    uint64_t codes = 0;
    uint64_t places = 0;
    size_t count = 0;
    for (; frame && count < most; count++) {
        uintptr_t code = *(const uintptr_t *)(frame + layout.frame_code);
        /* An index, or from 3.11 the low half of an address. */
        uint64_t instruction = *(const uint32_t *)(frame + layout.frame_instruction);
        bool is_entry = layout.minor == 11 && frame[layout.frame_is_entry];
        codes = codes * KEY_MULTIPLIER + code + is_entry;
        places = places * KEY_MULTIPLIER + (instruction << 32 | python_code_era(code));
        frame = step_out(reader, frame + layout.frame_previous, count);
        if (layout.minor <= 10 && !python_is_sound(python))
            return 0;
    }
    keep_links(reader, count);
    return key_fold(0, codes, places);
}

/* From 3.12 the address of a frame's instruction says all, as long as no code has ended. */
static uint64_t key_by_instruction(struct python_reader *reader, const struct python_layout *layout,
                                   const char *frame, size_t most, uint32_t ended_codes) {
    size_t instruction = layout->frame_instruction;
    size_t previous = layout->frame_previous;
    uint64_t places = 0;
    size_t count = 0;
    for (; frame && count < most; count++) {
        places = places * KEY_MULTIPLIER + *(const uintptr_t *)(frame + instruction);
        frame = step_out(reader, frame + previous, count);
    }
    keep_links(reader, count);
    return key_fold(1, places, ended_codes);
}

HOT uint64_t python_stack_key(struct python_reader *reader, int depth) {
    prefetch_links(reader);
    const struct python *python = python_enter(reader);
    if (!python)
        return 0;
    const char *frame = python_top_frame(python);
    /* One more than is kept tells a stack that is cut. From 3.12 every other may be a shim. */
    bool has_shims = python->layout->minor >= 12;
    size_t most = has_shims ? 2 * (size_t)depth + 3 : (size_t)depth + 1;
    uint32_t ended_codes = python_code_ends();
    uint64_t key = 0;
    if (LIKELY(frame && has_shims && ended_codes < FEW_CODE_ENDS))
        key = key_by_instruction(reader, python->layout, frame, most, ended_codes);
    else if (frame)
        key = key_by_code(reader, python, frame, most);
    python_leave(reader);
    return key;
}
