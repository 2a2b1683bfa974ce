/* The gate: whether a finished program passes the check, and why not. */
#pragma once

#include "shared/options.h"
#include "tool/check/suppressions.h"
#include "tool/model/model.h"

#include <sys/types.h>

struct gate_verdict {
    bool passed;
    const char *reason; /* of a failure: raw bytes, with no final stop or newline */
};

/* Whether one site fails the check. A suppressed site never does, nor one that is merely held by
 * another that fails. */
bool gate_site_fails(const struct report *report, const struct site *site, enum fail_on check);

/* Judges an analysed report, to which `suppressions` (or NULL) have been applied. A report that
 * could not see everything fails, and so do broken suppressions. The reason lives in its arena. */
struct gate_verdict gate_judge(struct report *report, enum fail_on check,
                               const struct suppressions *suppressions);

/* Under `gpuleak run`, each watched process has a verdict file in OPTION_RUN_FOLDER, named as its
 * ledger is (HOST-PID-START.ledger).
 *
 * A reporter calls gate_attend once, as early as it can, with or without a gate: the lock that it
 * takes tells `run` that a report is coming. It returns -1 outside `gpuleak run`; then it is for
 * the reporter to print why a gate failed. */
int gate_attend(const char *ledger_name);

/* Writes the verdict, and closes `file`, which may be -1. Call it when every output of the last
 * report is written: `run` may return at once. */
void gate_publish(int file, struct gate_verdict verdict);

enum { GATE_MAX_REASON = 2048 };

/* A verdict file, as `run` sees it. */
struct gate_answer {
    bool answered, passed;
    pid_t reporter; /* the one that attends to it, or 0 */
    char reason[GATE_MAX_REASON];
};

void gate_read(int folder, const char *ledger_name, struct gate_answer *answer);
