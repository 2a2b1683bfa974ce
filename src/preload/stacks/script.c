/* Finds the interpreters of the process, and joins their stacks. */
#include "preload/stacks/script.h"

#include "preload/base/arena.h"
#include "preload/base/compiler.h"
#include "preload/base/modules.h"

READ_MOSTLY static _Atomic uint32_t searched_changes = UINT32_MAX;

/* An interpreter can only be on a stack once the unwinder has met a module that is new to it. */
COLD static void find_interpreters(uint32_t changes) {
    python_find();
    java_find();
    atomic_store_explicit(&searched_changes, changes, memory_order_release);
}

OUT_OF_LINE static uint64_t take_java_key(struct script_reader *reader) {
    struct java_stack *java = &reader->java;
    if (!java->frames)
        java->frames = arena_alloc(((size_t)reader->depth + 1) * sizeof *java->frames);
    return java->frames ? java_stack_key(java, reader->depth) : 0;
}

uint64_t script_stack_key(struct script_reader *reader) {
    uint32_t changes = modules_changes();
    if (UNLIKELY(atomic_load_explicit(&searched_changes, memory_order_acquire) != changes))
        find_interpreters(changes);
    reader->python_key =
        LIKELY(python_is_found()) ? python_stack_key(&reader->python, reader->depth) : 0;
    reader->java_key = UNLIKELY(java_is_found()) ? take_java_key(reader) : 0;
    return reader->python_key + reader->java_key;
}

OUT_OF_LINE static struct script_stack read_stack(struct script_reader *reader, uint64_t key) {
    size_t size = sizeof *reader->frames + 2 * (size_t)reader->depth * sizeof(ledger_ref);
    if (!reader->frames && !(reader->frames = arena_alloc(size)))
        return (struct script_stack){0};
    struct script_frames *frames = reader->frames;
    frames->count = frames->truncated = 0;
    *frames->true_name = '\0';
    if ((reader->python_key && !python_stack_append(&reader->python, frames, reader->depth)) ||
        (reader->java_key && !java_stack_append(&reader->java, frames)))
        return (struct script_stack){0};
    ledger_ref stack = script_frames_intern(frames);
    if (stack && !*frames->true_name)
        key_cache_put(key, stack);
    return (struct script_stack){stack, *frames->true_name ? frames->true_name : NULL};
}

struct script_stack script_stack_of(struct script_reader *reader, uint64_t key) {
    ledger_ref stack = key_cache_get(key);
    return UNLIKELY(!stack) ? read_stack(reader, key) : (struct script_stack){stack, NULL};
}
