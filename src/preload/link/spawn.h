/* Starts the reporter so that the program cannot tell: no SIGCHLD, nothing for wait to find, no
 * fork handlers, and none of the program's descriptors kept. Not thread-safe. */
#pragma once

#include <stdbool.h>

/* Raises the ledger's generation for the new reporter, and closes `ledger_fd`. Returns 0 or an
 * errno. */
int spawn_reporter(int ledger_fd, bool with_stderr);
