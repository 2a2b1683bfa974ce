/* Stacks of interpreted code: Python's and Java's. Call these with no lock held, and never from
 * inside one another. */
#pragma once

#include "preload/stacks/java.h"
#include "preload/stacks/python.h"

/* A thread's own. Zero it but for `depth`. It may be handed on to a later thread, survives a fork,
 * and is never freed. */
struct script_reader {
    int depth;
    struct python_reader python;
    uint64_t python_key, java_key;
    struct script_frames *frames; /* a thread's small stack may have no room for them */
    struct java_stack java;
};

/* The key of the calling thread's stack, or 0 if it runs no interpreted code. It costs next to
 * nothing in a process without an interpreter. */
uint64_t script_stack_key(struct script_reader *reader);

struct script_stack {
    ledger_ref ref; /* a LEDGER_SCRIPT_STACK, or 0 */
    /* If it has a frame that is stored by its shape (see generated.h), that frame's own name, until
     * the next call; otherwise NULL. */
    const char *true_name;
};

/* The stack whose key, which was not 0, has just been taken. */
struct script_stack script_stack_of(struct script_reader *reader, uint64_t key);
