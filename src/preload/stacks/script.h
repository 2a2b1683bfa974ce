/* Stacks of interpreted code: Python's and Java's. */
#pragma once

#include "shared/ledger.h"

/* Returns the calling thread's LEDGER_SCRIPT_STACK of at most `depth` frames, or 0 if it runs no
 * interpreted code. It is called for every recorded creation, with no lock held and never from
 * inside itself, so it must cost next to nothing in a process without an interpreter.
 *
 * `*state` is a per-thread pointer for its own use, NULL at first. It may be handed on to a later
 * thread, and survives a fork. */
ledger_ref script_stack_capture(void **state, int depth);

/* If the last stack had a frame that is stored by its shape (see generated.h), that frame's own
 * name; otherwise NULL. */
const char *script_stack_true_name(const void *state);
