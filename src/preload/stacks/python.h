/* Reads the calling thread's CPython stack, with or without the GIL. Nothing here takes the GIL,
 * runs Python code or changes one of the program's objects. Every function is thread-safe. */
#pragma once

#include "preload/stacks/python_runtime.h"
#include "preload/stacks/script_frames.h"

/* Looks for the interpreter among the loaded modules. Call it again when they change. */
void python_find(void);
bool python_is_found(void);
/* Whether this is the interpreter's own code, whose native frames give way to Python's in reports.
 */
bool python_is_at(uintptr_t address);
/* The layout of the interpreter that was found; NULL if there is none, or we do not know it. */
const struct python_layout *python_known_layout(void);

/* How many frames are looked through for one of the user's. A small depth is set to save time. */
static inline int python_reach(int depth) {
    enum { LEAST_DEPTH = 32, FACTOR = 8 };
    return depth < LEAST_DEPTH ? depth : FACTOR * depth;
}

/* The key of the innermost `depth` frames, or 0 if there are none that can be read. Once they have
 * been appended, no other frames will have that key. */
uint64_t python_stack_key(struct python_reader *reader, int depth);

/* Appends those frames. Returns false if the interpreter has shut down, or the ledger is full. */
bool python_stack_append(struct python_reader *reader, struct script_frames *frames, int depth);
