#include "preload/stacks/native.h"

#include "preload/base/arena.h"
#include "preload/base/elf_lookup.h"
#include "preload/stacks/folding.h"
#include "preload/stacks/key_cache.h"
#include "preload/store/store.h"

#include <string.h>

enum { WALKS_WITHOUT_TRAIL = 64 };

struct native_reader {
    struct readable readable;
    struct trail *trail; /* only for a thread that walks often */
    uint64_t walks;
    int depth;
    frame_id *ids;
    uintptr_t *words;
    /* The body of a LEDGER_NATIVE_STACK. */
    uint64_t truncated;
    struct ledger_native_frame frames[];
};

struct native_reader *native_reader_new(int depth) {
    size_t frame_bytes = sizeof(struct ledger_native_frame) + sizeof(frame_id);
    struct native_reader *reader = arena_alloc(sizeof *reader + (size_t)depth * frame_bytes +
                                               native_most_words(depth) * sizeof(uintptr_t));
    if (!reader)
        return NULL;
    reader->depth = depth;
    reader->ids = (frame_id *)(reader->frames + depth);
    reader->words = reader->ids + depth;
    return reader;
}

void native_reader_forget(struct native_reader *reader) {
    if (reader->trail)
        memset(reader->trail, 0, sizeof *reader->trail);
}

static ledger_ref stack_of(struct native_reader *reader, const struct walk *walk) {
    ledger_ref stack = key_cache_get(walk->key);
    if (stack)
        return stack;
    reader->truncated = walk->truncated;
    for (size_t i = 0; i < walk->frame_count; i++)
        reader->frames[i] = unwind_describe(walk->frames[i]);
    stack = stack_intern(LEDGER_NATIVE_STACK, &reader->truncated, walk->frame_count);
    if (stack)
        key_cache_put(walk->key, stack);
    return stack;
}

struct native_stack native_stack_walk(struct native_reader *reader, struct registers registers) {
    if (++reader->walks == WALKS_WITHOUT_TRAIL)
        reader->trail = arena_alloc(sizeof *reader->trail);
    struct walk walk = {.readable = &reader->readable,
                        .trail = reader->trail,
                        .frames = reader->ids,
                        .max_frames = (size_t)reader->depth,
                        .words = reader->words,
                        .max_words = native_most_words(reader->depth)};
    unwind(registers, &walk);
    return (struct native_stack){stack_of(reader, &walk), walk.words,
                                 walk.word_count <= walk.max_words ? walk.word_count : 0};
}

static bool has_frame_in(struct module_segment code) {
    enum { DEPTH = 48 };
    frame_id frames[DEPTH];
    struct readable readable = {0};
    struct walk walk = {.readable = &readable, .frames = frames, .max_frames = DEPTH};
    struct registers registers;
    READ_REGISTERS(registers);
    unwind(registers, &walk);
    for (size_t i = 0; i < walk.frame_count; i++)
        if (unwind_address(frames[i]) - code.start < code.end - code.start)
            return true;
    return false;
}

bool native_stack_is_in_exit(void) {
    /* exit does nothing but call the function that runs the handlers. */
    enum { EXIT_BYTES = 40 };
    uintptr_t start = (uintptr_t)elf_find_beside(elf_find("gnu_get_libc_version"), "exit");
    return start && has_frame_in((struct module_segment){start, start + EXIT_BYTES + 1});
}

bool native_stack_is_in_loader(void) {
    const struct module *loader = module_at(_r_debug.r_brk);
    for (size_t i = 0; loader && i < loader->segment_count; i++)
        if (_r_debug.r_brk < loader->segments[i].end)
            return has_frame_in(loader->segments[i]);
    return false;
}
