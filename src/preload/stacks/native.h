/* The calling thread's native stack, as an entry of the ledger. */
#pragma once

#include "shared/ledger.h"

#include <stdbool.h>

/* Returns a LEDGER_NATIVE_STACK of at most `depth` frames, or 0 when there is no room. `*state` is
 * the thread's own, NULL at first, and always used with the same depth. `script` is the thread's
 * interpreted stack, or 0: it only says where to look first. */
ledger_ref native_stack_capture(void **state, int depth, ledger_ref script);

/* Whether the thread is running an exit handler or a static destructor. */
bool native_stack_is_in_exit(void);
