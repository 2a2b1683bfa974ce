/* From a running process to its ledger. */
#pragma once

/* Opens the ledger of a running process, also one in a container. Only its own user or root can.
 * On failure returns -1, says why, and sets errno: ESRCH if there is no such process, EACCES if it
 * is another user's, and ENOENT if it has no ledger. */
int ledger_find(int pid, const char **error);
