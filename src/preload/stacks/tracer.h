/* The calling thread's native and interpreted stacks, as entries of the ledger. Call these with no
 * lock held, and never from inside one another. */
#pragma once

#include "shared/ledger.h"

/* A thread's own. It may be handed on to a later thread, and survives a fork. */
struct tracer;

/* For stacks of at most `depth` frames of each kind. NULL without memory. */
struct tracer *tracer_new(int depth);

/* A part is 0 when the ledger has no room. `lent_script`, which may be 0, stands in where the
 * thread runs no interpreted code. */
struct ledger_trace tracer_capture(struct tracer *tracer, ledger_ref lent_script);

/* A word of the caller's own that is kept with the last trace, and is there again with the next
 * capture of the same. It is 0 when the trace is new, or has been forgotten. */
ledger_ref *tracer_note(struct tracer *tracer);

/* Of the last trace, as in struct script_stack. */
const char *tracer_true_name(const struct tracer *tracer);

/* The interpreted stack alone; 0 if there is none. */
ledger_ref tracer_capture_script(struct tracer *tracer);
