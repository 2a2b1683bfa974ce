/* Asking the reporter for something, by the protocol of struct ledger_control. No wait here is
 * without a deadline. All need a started recorder, and leave errno alone. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Starts a reporter in place of any earlier one. Returns 0 or an errno. */
int request_reporter(void);

/* Async-signal-safe, and does not wait. */
void request_snapshot(void);

void request_snapshot_and_wait(uint64_t since_serial);

/* Waits until the reporter has its copy, so that the report shows who held the memory. */
void request_failure_report(void);

/* Returns 0 when the report is written or is being written; otherwise an errno that says why not.
 */
int request_exit_report(void);

/* The driver's figure for this process, or -1. */
int64_t request_driver_bytes(void);
