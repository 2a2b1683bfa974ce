/* Keeps a reporter at work for this process, with the program's standard error as its own. All of
 * these need a ledger. */
#pragma once

/* Starts the first. */
void reporter_start(void);

/* For after a standard stream is redirected. If the reporter holds a standard error that the
 * program has given up, it is replaced: the program may be waiting for that pipe to close. */
void reporter_follow_stderr(void);

/* Replaces one that has been killed. */
void reporter_revive(void);

/* Asks for the exit report, from a new reporter if need be. Returns 0 when the report is written or
 * is being written; otherwise an errno that says why not. */
int reporter_finish(void);
