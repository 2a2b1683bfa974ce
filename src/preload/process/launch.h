/* Makes this process's ledger, and writes in it who the process is. */
#pragma once

#include <stdbool.h>

/* Tries each place in turn, and tells the user of a folder that they named and that cannot be used.
 * Not thread-safe. */
bool launch_ledger(void);

/* Whether a `gpuleak run` knows of this process, and is still there to read its outcome. */
bool launch_is_judged_by_run(void);

/* Async-signal-safe. */
void launch_tell_run_of_refusal(const char *reason);

/* For before launch_ledger: the reporter is only to clear away the reports of an earlier run. */
void launch_without_report(void);
