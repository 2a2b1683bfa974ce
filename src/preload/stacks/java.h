/* Reads the calling thread's Java stack through JVMTI. A thread that the JVM doesn't know is left
 * alone. Every function is thread-safe. */
#pragma once

#include "preload/stacks/java_abi.h"
#include "preload/stacks/script_frames.h"

struct java_stack {
    struct java_frame *frames; /* the caller's, with room for `depth` + 1 */
    int count;
    bool truncated;
    struct java_interface *jni, *jvmti;
};

/* Looks for a JVM among the loaded modules. Call it again when they change. */
void java_find(void);
bool java_is_found(void);

/* NULL if there is none that may be used, as in a forked child. */
struct java_interface *java_vm(void);

/* Takes the innermost `depth` frames, and returns their key, or 0 if there are none. */
uint64_t java_stack_key(struct java_stack *stack, int depth);

/* Appends the frames that were taken. Returns false if the JVM has ended, or the ledger is full. */
bool java_stack_append(const struct java_stack *stack, struct script_frames *frames);
