/* Keeps the number of stacks in a ledger bounded, however many a program has. The first 32,768 of
 * each type are stored as they are. A later one that is new loses the frames that it has further in
 * already, as a recursion's. If those too become many, its outer frames go as well. */
#pragma once

#include "shared/ledger.h"

#include <stddef.h>

/* `body` is that of a LEDGER_NATIVE_STACK or a LEDGER_SCRIPT_STACK, and may be written over.
 * Returns 0 without room. */
ledger_ref stack_intern(enum ledger_type type, void *body, size_t frame_count);
