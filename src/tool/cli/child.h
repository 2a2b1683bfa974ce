/* Runs the user's program, and stands in for it: whoever signals, stops or waits for us should not
 * be able to tell the difference. */
#pragma once

enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127 }; /* as in a shell */

/* Returns the program's wait status. From then on every signal is blocked, and our standard input
 * and output are closed. `snapshot_signal`, which may be 0, takes a snapshot of every watched
 * descendant. */
int child_run(char *const *words, int snapshot_signal);

/* Returns the exit status in a wait status, or dies of its signal. */
int child_imitate(int wait_status);
