/* The key of a Python stack: where each frame's code lies, and how far it has got. It is taken at
 * every allocation, so it reads nothing but the frames. */
#include "preload/base/compiler.h"
#include "preload/stacks/python.h"
#include "preload/stacks/python_code.h"

/* Each frame leads to the next, so the cache misses of a walk would come one after another. Most of
 * the frames lie where they did last time. */
static void prefetch_frames(const struct python_reader *reader, size_t first, size_t last) {
    for (size_t i = 0; i < reader->frame_count; i++) {
        __builtin_prefetch(reader->frames[i] + first);
        __builtin_prefetch(reader->frames[i] + last);
    }
}

/* From 3.11, shutdown leaves a daemon thread's frames as they are until it unmaps them. Before
 * that it frees them, and each step needs a test. */
static inline uint64_t key_of_frames(struct python_reader *reader, const struct python *python,
                                     const char *frame, size_t most, int minor) {
    const struct python_layout layout = *python->layout;
    uint64_t codes = 0;
    uint64_t places = 0;
    size_t count = 0;
    for (; frame && count < most; count++) {
        reader->frames[count % COUNT_OF(reader->frames)] = frame;
        uintptr_t code = *(const uintptr_t *)(frame + layout.frame_code);
        /* An index, or from 3.11 the low half of an address. */
        uint64_t instruction = *(const uint32_t *)(frame + layout.frame_instruction);
        bool is_entry = minor == 11 && frame[layout.frame_is_entry];
        codes = codes * KEY_MULTIPLIER + code + is_entry;
        places = places * KEY_MULTIPLIER + (instruction << 32 | python_code_era(code));
        frame = *(const char *const *)(frame + layout.frame_previous);
        if (minor <= 10 && !python_is_sound(python))
            return 0;
    }
    reader->frame_count = count < COUNT_OF(reader->frames) ? count : COUNT_OF(reader->frames);
    return count ? key_fold(0, codes, places) : 0;
}

HOT uint64_t python_stack_key(struct python_reader *reader, int depth) {
    const struct python *python = python_enter(reader);
    if (!python)
        return 0;
    const struct python_layout *layout = python->layout;
    prefetch_frames(reader, layout->frame_code, layout->frame_instruction);
    const char *frame = python_top_frame(python);
    /* One more than is kept tells a stack that is cut. From 3.12 every other may be a shim. */
    size_t most = (size_t)depth + 1;
    uint64_t key = 0;
    if (layout->minor >= 12)
        key = key_of_frames(reader, python, frame, 2 * most + 1, 12);
    else if (layout->minor == 11)
        key = key_of_frames(reader, python, frame, most, 11);
    else
        key = key_of_frames(reader, python, frame, most, 10);
    if (!python_is_sound(python))
        key = 0;
    python_leave(reader);
    return key;
}
