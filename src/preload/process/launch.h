/* Makes this process's ledger, and writes in it who the process is. */
#pragma once

#include "shared/options.h"

/* Call at start-up: the program may change its directory before its first GPU call. */
void launch_note_start(void);

/* Returns `path`, or, if that is relative, a copy in `buffer` that starts from that directory. */
const char *launch_absolute(const char *path, char *buffer, size_t size);

/* Tries each place in turn, and tells the user of a folder that they named and that cannot be used.
 * Not thread-safe. */
bool launch_ledger(const struct options *options);

/* Whether a `gpuleak run` knows of this process, and is still there to read its verdict. */
bool launch_is_judged_by_run(void);
