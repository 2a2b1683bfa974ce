/* The recorder's own life: loading, the first GPU call, and fork. A child starts its own ledger,
 * and ignores releases of its parent's handles. */
#pragma once

#include <stdbool.h>

/* Notes what the process was started with, once. Another library's constructor may call the GPU
 * before ours has run, so recorder_start does this too. */
void recorder_prepare(void);

/* Makes the ledger and starts the reporter, once per process. Returns whether there is a ledger. */
bool recorder_start(void);

/* Has `callback` called as that makes a ledger. There is room for one. */
void recorder_on_start(void (*callback)(void));

bool recorder_is_forked(void);
