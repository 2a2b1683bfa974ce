/* The CPython that the process has loaded, and when its memory may be read. */
#pragma once

#include "preload/stacks/python_layout.h"

#include <stdatomic.h>
#include <stdbool.h>

struct python {
    const struct python_layout *layout; /* NULL for a build that can't be read */
    const char *code_type;
    int (*is_initialized)(void);
    const char *(*this_thread)(void);
    int (*line_at)(const char *code, int offset);
};

/* A thread's own, zero at first, and never freed. */
struct python_reader {
    _Atomic bool is_reading;
    bool is_listed;
    struct python_reader *next;
    /* Of its last walk. The next is quicker if this is first set to what that will find. */
    size_t frame_count;
    const char *callers[128]; /* as last seen, by their distance from the outermost frame */
};

/* Shutdown frees the frames of daemon threads under them. Between these two calls it may still free
 * them, but not unmap them. So a value read from the interpreter's memory is good if
 * python_is_sound holds after it was read, and only then may it be followed.
 *
 * python_enter returns NULL, and needs no python_leave, when there is nothing to read. */
const struct python *python_enter(struct python_reader *reader);
void python_leave(struct python_reader *reader);

static inline bool python_is_sound(const struct python *python) {
    atomic_thread_fence(memory_order_acquire);
    return python->is_initialized();
}

/* The calling thread's innermost frame, or NULL. */
const char *python_top_frame(const struct python *python);
