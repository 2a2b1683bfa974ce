/* Asking the reporter for something, by the protocol of struct ledger_control. No wait here is
 * without a deadline. All need a started recorder, and leave errno alone. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Says whether a reporter has just been started. Without one, nothing here waits. */
void requests_reset(bool has_reporter);

bool requests_reporter_is_dead(void);

/* Async-signal-safe, and does not wait. */
void request_snapshot(void);

void request_snapshot_and_wait(void);

/* Returns how many of the handles that were made since a mark have leaked, or UINT64_MAX without an
 * answer. The report's opening sentences go into `text`. If that is NULL, a leak gets a report. */
uint64_t request_check(uint64_t since_serial, char *text, size_t size);

/* Waits until the reporter has its copy, so that the report shows who held the memory. */
void request_failure_report(void);

/* Returns whether the report is written, or is being written. */
bool request_exit_report(void);

/* Returns whether the ledger's file now has this size. */
bool request_growth(uint64_t size);

/* The driver's figure for this process, or -1. */
int64_t request_driver_bytes(void);

/* Asks the question of shared/native_search.h, and does not wait. */
void request_native_search(void);

/* Returns whether every such question has been answered by this time of clock_exact. */
bool request_native_await(uint64_t end_ns);
