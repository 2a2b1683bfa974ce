/* Walks the calling thread's frames. They hold still while the thread is here, and keep their code
 * objects alive, so the GIL is not needed. The exception is shutdown: see python_runtime.h. */
#include "preload/stacks/python.h"

#include "preload/stacks/python_code.h"
#include "preload/store/store.h"
#include "shared/pile.h"

#include <stdio.h>
#include <string.h>

enum {
    CODE_TAG_BITS = 3, /* 3.14 tags the pointer in a frame */
};

struct text {
    const char *data;
    size_t length, width;
};

struct frame {
    const char *code, *file, *name, *lines;
    uint32_t first_line, version;
    int offset; /* of the instruction, in bytes */
    bool is_entry;
};

struct walk {
    const struct python *python;
    const char *next;
    bool is_broken; /* by shutdown */
};

#define NO_HASH UINT64_MAX
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a type can have none. */
#define READ(type, object, offset) (*(const volatile type *)((object) + (offset)))

static const char *pointer_at(const char *object, size_t offset) {
    return *(const char *const volatile *)(object + offset);
}

/* Whether what has been read so far can be trusted. */
static bool is_sound(struct walk *walk) {
    walk->is_broken |= !python_is_sound(walk->python);
    return !walk->is_broken;
}

static bool is_shim(const struct python_layout *layout, const char *frame) {
    return layout->frame_owner &&
           READ(uint8_t, frame, layout->frame_owner) >= PYTHON_FIRST_SHIM_OWNER;
}

static int instruction_offset(const struct python_layout *layout, const char *frame,
                              const char *code) {
    if (layout->minor >= 11)
        return (int)(READ(uintptr_t, frame, layout->frame_instruction) - (uintptr_t)code -
                     layout->code_size);
    return READ(int, frame, layout->frame_instruction) * (layout->minor == 10 ? 2 : 1);
}

/* Reads the next frame and moves on. Returns whether it is one that runs the program's code. */
static bool read_frame(struct walk *walk, struct frame *frame) {
    const struct python_layout *layout = walk->python->layout;
    const char *raw = walk->next;
    const char *previous = pointer_at(raw, layout->frame_previous);
    const char *code = pointer_at(raw, layout->frame_code);
    code -= (uintptr_t)code & CODE_TAG_BITS;
    bool is_real = code && !is_shim(layout, raw);
    frame->offset = instruction_offset(layout, raw, code);
    frame->is_entry = layout->minor <= 10 || !previous ||
                      (layout->frame_is_entry && READ(uint8_t, raw, layout->frame_is_entry));
    walk->next = previous;
    if (!is_sound(walk) || !is_real ||
        pointer_at(code, PYTHON_OBJECT_TYPE) != walk->python->code_type)
        return false;
    frame->is_entry = frame->is_entry || is_shim(layout, previous);
    frame->code = code;
    frame->file = pointer_at(code, layout->code_file);
    frame->name = pointer_at(code, layout->code_name);
    frame->lines = pointer_at(code, layout->code_lines);
    frame->first_line = READ(uint32_t, code, layout->code_first_line);
    frame->version = layout->code_version ? READ(uint32_t, code, layout->code_version) : 0;
    /* Once a class has been called a few times, 3.13 runs __init__ under a static trampoline. */
    return layout->minor < 13 || frame->version || frame->file != frame->name;
}

static bool walk_next(struct walk *walk, struct frame *frame) {
    while (walk->next && !walk->is_broken)
        if (read_frame(walk, frame))
            return is_sound(walk);
    return false;
}

/* The result is good only if the walk is still sound. */
static struct text string_text(const struct python_layout *layout, const char *string) {
    unsigned state = READ(uint8_t, string, PYTHON_STRING_STATE);
    struct text text = {
        .data = string + (state & PYTHON_STRING_IS_ASCII ? layout->ascii_data : layout->wide_data),
        .length = READ(size_t, string, PYTHON_OBJECT_LENGTH),
        .width = state >> PYTHON_STRING_WIDTH_SHIFT & PYTHON_STRING_WIDTH_MASK,
    };
    if (!(state & PYTHON_STRING_IS_COMPACT))
        text.data = pointer_at(string, layout->wide_data);
    return text.data ? text : (struct text){.data = ""};
}

static uint64_t word_at(const char *bytes) {
    uint64_t word = 0;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* The pieces are summed rather than chained, so that the processor can overlap them. */
static uint64_t key_of_bytes(const char *bytes, size_t size) {
    enum { WORD = sizeof(uint64_t), PIECE = 2 * WORD };
    uint64_t key = size;
    if (size < PIECE) {
        uint64_t words[2] = {0};
        memcpy(words, bytes, size);
        return key_fold(key, words[0], words[1]);
    }
    const char *last = bytes + size - PIECE;
    for (uint64_t place = 0; bytes < last; bytes += PIECE, place += 0x0101010101010101)
        key += key_fold(place, word_at(bytes), word_at(bytes + WORD));
    return key_fold(key, word_at(last), word_at(last + WORD));
}

static uint64_t key_of_string(struct walk *walk, const char *string) {
    uint64_t hash = READ(uint64_t, string, PYTHON_OBJECT_HASH);
    if (hash != NO_HASH)
        return hash;
    struct text text = string_text(walk->python->layout, string);
    return is_sound(walk) ? key_of_bytes(text.data, text.length * text.width) : 0;
}

/* From 3.10 the compiler leaves a table hashed. One that is not comes from a .pyc file, where the
 * names and the first line all but settle it, so its two ends are enough. Before 3.10 longer ends
 * are taken, and a table has only two bytes for each line. */
static uint64_t key_of_lines(struct walk *walk, const char *lines) {
    uint64_t hash = READ(uint64_t, lines, PYTHON_OBJECT_HASH);
    if (hash != NO_HASH)
        return hash;
    size_t size = READ(size_t, lines, PYTHON_OBJECT_LENGTH);
    const char *data = lines + PYTHON_BYTES_DATA;
    if (!is_sound(walk))
        return 0;
    size_t end = walk->python->layout->minor >= 10 ? 16 : 64;
    if (size <= 2 * end)
        return key_of_bytes(data, size);
    return key_fold(size, key_of_bytes(data, end), key_of_bytes(data + size - end, end));
}

/* A code object's address is soon given to another. From 3.12 each has a serial number; before
 * that, only its contents tell it from the last. */
static uint64_t key_of_frame(struct walk *walk, const struct frame *frame) {
    uint64_t place = (uint64_t)(uint32_t)frame->offset << 1 | frame->is_entry;
    uint64_t key = key_fold((uintptr_t)frame->lines, (uintptr_t)frame->code, place << 31);
    if (frame->version)
        return key_fold(key, (uintptr_t)frame->file, frame->version);
    key = key_fold(key, key_of_string(walk, frame->file), key_of_string(walk, frame->name));
    return key_fold(key, frame->first_line, key_of_lines(walk, frame->lines));
}

static uint32_t character_at(struct text text, size_t index) {
    if (text.width == 1)
        return READ(uint8_t, text.data, index);
    if (text.width == 2)
        return READ(uint16_t, text.data, 2 * index);
    return READ(uint32_t, text.data, 4 * index);
}

/* Writes at most four bytes of UTF-8, and returns how many. */
static size_t encode(uint32_t character, uint8_t *bytes) {
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    /* Python keeps the bytes of a path that are not UTF-8 as these surrogates. */
    bool is_raw_byte = character >= 0xdc80 && character <= 0xdcff;
    size_t size = 1;
    if (!is_raw_byte)
        size += (size_t)(character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    for (size_t i = size - 1; i > 0; i--, character >>= 6)
        bytes[i] = 0x80 | (character & 0x3f);
    bytes[0] = (uint8_t)(leads[size] | character);
    return size;
}

static void read_name(struct walk *walk, const char *string, struct name *name) {
    struct text text = string_text(walk->python->layout, string);
    size_t length = is_sound(walk) ? text.length : 0;
    name->size = 0;
    for (size_t i = 0; i < length && name->size + 4 <= sizeof name->bytes; i++)
        name->size += encode(character_at(text, i), (uint8_t *)name->bytes + name->size);
}

static ledger_ref intern_name(const struct name *name) {
    return record_intern(LEDGER_STRING, name->bytes, name->size);
}

/* A frame keeps the name of its file or, where that does not vary, of its function. */
static void reduce_to_shape(struct script_frames *frames) {
    bool is_innermost = !*frames->true_name;
    struct name *names[] = {&frames->function, &frames->file};
    for (size_t i = 0; i < 2; i++) {
        char before[sizeof frames->true_name];
        snprintf(before, sizeof before, "%.*s", (int)names[i]->size, names[i]->bytes);
        name_to_shape(names[i]);
        if (is_innermost && memchr(names[i]->bytes, '*', names[i]->size))
            memcpy(frames->true_name, before, sizeof before);
    }
}

static ledger_ref intern_frame(struct walk *walk, const struct frame *frame,
                               struct script_frames *frames) {
    uint64_t key = key_of_frame(walk, frame);
    ledger_ref ref = key_cache_get(key);
    if (ref || !is_sound(walk))
        return ref;
    int line = walk->python->line_at(frame->code, frame->offset);
    read_name(walk, frame->name, &frames->function);
    read_name(walk, frame->file, &frames->file);
    bool is_by_shape =
        is_sound(walk) && generated_frame_is_one_too_many(&frames->file, &frames->function);
    if (is_by_shape)
        reduce_to_shape(frames);
    ledger_ref name = intern_name(&frames->function);
    ledger_ref file = intern_name(&frames->file);
    const struct python_layout *layout = walk->python->layout;
    const char *qualified =
        layout->minor >= 11 ? pointer_at(frame->code, layout->code_name + sizeof(void *)) : NULL;
    ledger_ref qualified_name = 0;
    if (qualified && is_sound(walk)) {
        read_name(walk, qualified, &frames->function);
        if (is_by_shape)
            name_to_shape(&frames->function);
        qualified_name = intern_name(&frames->function);
    }
    if (!name || !file || !is_sound(walk))
        return 0;
    ref = script_frame_intern(LANGUAGE_PYTHON, name, qualified_name, file, line, frame->is_entry);
    if (ref && !is_by_shape)
        key_cache_put(key, ref);
    return ref;
}

static bool is_users(struct walk *walk, const struct frame *frame, struct script_frames *frames) {
    read_name(walk, frame->file, &frames->file);
    return is_sound(walk) && !script_is_installed(frames->file.bytes, frames->file.size);
}

/* Returns whether there was room. */
static bool put_frame(struct walk *walk, const struct frame *frame, struct script_frames *frames) {
    python_code_watch(frame->code);
    return (frames->frames[frames->count++] = intern_frame(walk, frame, frames)) != 0;
}

/* A library may call itself so deeply that no line of the user's would be left. The nearest then
 * takes the last place. */
COLD static bool reach_for_user(const struct python *python, struct script_frames *frames,
                                int depth) {
    struct walk walk = {.python = python, .next = python_top_frame(python)};
    struct frame frame;
    for (int count = 0; count < python_reach(depth) && walk_next(&walk, &frame); count++) {
        if (!is_users(&walk, &frame, frames))
            continue;
        frames->count -= count >= depth;
        return count < depth || put_frame(&walk, &frame, frames);
    }
    return true;
}

bool python_stack_append(struct python_reader *reader, struct script_frames *frames, int depth) {
    const struct python *python = python_enter(reader);
    if (!python)
        return false;
    struct walk walk = {.python = python, .next = python_top_frame(python)};
    struct frame frame;
    bool is_whole = true;
    for (int count = 0; is_whole && count < depth && walk_next(&walk, &frame); count++)
        is_whole = put_frame(&walk, &frame, frames);
    if (walk_next(&walk, &frame)) {
        frames->truncated = true;
        is_whole = is_whole && reach_for_user(python, frames, depth);
    }
    is_whole = is_whole && is_sound(&walk);
    python_leave(reader);
    return is_whole;
}
