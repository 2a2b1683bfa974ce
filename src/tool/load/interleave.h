/* Makes one stack of a native stack and the interpreted frames that were captured with it. */
#pragma once

#include "tool/model/model.h"

struct script_frame {
    struct frame frame;
    bool is_entry; /* as in the ledger: the outermost frame of one call into the interpreter */
};

struct script_stack {
    const struct script_frame *frames; /* innermost first */
    size_t count;
    bool truncated;
};

/* Returns `native` with the interpreter's own frames taken out and those of `script` in their
 * place, so that it is the same whichever path the interpreter or its JIT took. Interpreted frames
 * for which the native stack has no place, because it was cut, follow at its end.
 *
 * `native` must have its function names, and is not changed. With no interpreted frames it is
 * returned as it is; otherwise the frames are a new array in the report's arena. */
struct stack interleave(struct report *report, struct stack native, struct script_stack script);
