/* Finds the interpreters of the process, and joins their stacks. */
#include "preload/stacks/script.h"

#include "preload/base/arena.h"
#include "preload/base/compiler.h"
#include "preload/base/modules.h"
#include "preload/stacks/java.h"
#include "preload/stacks/python.h"

/* A thread's working memory, which its small stack may have no room for. */
struct workspace {
    struct java_frame *java_frames;
    struct script_frames *frames;
};

static _Atomic uint32_t searched_changes = UINT32_MAX;

/* An interpreter can only be on a stack once the unwinder has met a module that is new to it. */
COLD static void find_interpreters(uint32_t changes) {
    python_find();
    java_find();
    atomic_store_explicit(&searched_changes, changes, memory_order_release);
}

static struct workspace *workspace_new(size_t depth) {
    struct workspace *workspace = arena_alloc(sizeof *workspace);
    if (!workspace)
        return NULL;
    workspace->java_frames = arena_alloc((depth + 1) * sizeof(struct java_frame));
    workspace->frames = arena_alloc(sizeof(struct script_frames) + 2 * depth * sizeof(ledger_ref));
    return workspace->java_frames && workspace->frames ? workspace : NULL;
}

OUT_OF_LINE static ledger_ref capture(void **state, int depth) {
    if (!*state)
        *state = workspace_new((size_t)depth);
    struct workspace *workspace = *state;
    if (!workspace)
        return 0;

    *workspace->frames->true_name = '\0';
    struct java_stack java = {.frames = workspace->java_frames};
    uint64_t python_key = python_stack_key(depth);
    uint64_t java_key = java_stack_key(&java, depth);
    if (!python_key && !java_key)
        return 0;
    uint64_t key = key_fold(0, python_key, java_key);
    ledger_ref stack = key_cache_get(key);
    if (stack)
        return stack;

    struct script_frames *frames = workspace->frames;
    frames->count = frames->truncated = 0;
    if ((python_key && !python_stack_append(frames, depth)) ||
        (java_key && !java_stack_append(&java, frames)))
        return 0;
    stack = script_frames_intern(frames);
    if (stack && !*frames->true_name)
        key_cache_put(key, stack);
    return stack;
}

const char *script_stack_true_name(const void *state) {
    const struct workspace *workspace = state;
    return workspace && *workspace->frames->true_name ? workspace->frames->true_name : NULL;
}

ledger_ref script_stack_capture(void **state, int depth) {
    uint32_t changes = modules_changes();
    if (atomic_load_explicit(&searched_changes, memory_order_acquire) != changes)
        find_interpreters(changes);
    return python_is_found() || java_is_found() ? capture(state, depth) : 0;
}
