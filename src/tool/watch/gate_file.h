/* How a reporter answers `gpuleak run`. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Under `gpuleak run`, each watched process has an outcome file in OPTION_RUN_FOLDER, named as its
 * ledger is (HOST-PID-START.ledger).
 *
 * A reporter calls gate_attend once, as early as it can, with or without a gate: the lock that it
 * takes tells `run` that a report is coming. It returns -1 outside `gpuleak run`; then it is for
 * the reporter to print why a gate failed. */
int gate_attend(const char *ledger_name);

/* Writes the outcome, and closes `file`, which may be -1. Call it when every output of the last
 * report is written: `run` may return at once. */
void gate_publish(int file, bool passed, const char *reason);

enum { GATE_MAX_REASON = 2048 };

/* An outcome file, as `run` sees it. */
struct gate_answer {
    bool answered, passed;
    pid_t reporter; /* the one that attends to it, or 0 */
    char reason[GATE_MAX_REASON];
};

void gate_read(int folder, const char *ledger_name, struct gate_answer *answer);
