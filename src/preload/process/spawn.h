/* Starts the reporter so that the program cannot tell: no SIGCHLD, nothing for wait to find, no
 * fork handlers, and none of the program's descriptors kept. Not thread-safe. */
#pragma once

#include <stdbool.h>

/* Raises the ledger's generation for the new reporter, and closes `ledger_fd`, which is -1 for a
 * ledger with a path. Returns 0 or an errno. An earlier reporter stays unless a start was tried. */
int spawn_reporter(int ledger_fd, bool with_stderr);
