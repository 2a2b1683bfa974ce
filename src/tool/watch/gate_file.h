/* How reporters and `gpuleak run` speak: through the files of OPTION_RUN_FOLDER. Each watched
 * process has an outcome file there, named as its ledger is (HOST-PID-START.ledger). */
#pragma once

#include "shared/options.h"

#include <limits.h>
#include <sys/types.h>

/* It holds the check that `run` was given. No process of the run has a reason to touch it, so if it
 * goes, outcomes may have gone too. */
#define GATE_CHECK_FILE "check"

enum { GATE_MAX_REASON = 2048 };

/* The pytest plugin reads these too: _children.py has the same layout. */
struct gate_outcome {
    uint64_t leaked_bytes;
    bool passed, has_made_objects;
    char reason[GATE_MAX_REASON];
    char diagnosis[GATE_MAX_REASON]; /* the report's opening, if a site failed */
    char test[GATE_MAX_REASON];      /* that pytest was running when it started the process */
    char report_path[PATH_MAX];      /* where the text went, for want of a standard error; or "" */
};

/* A reporter calls this once, as early as it can, with or without a gate: the lock that it takes
 * tells `run` that a report is coming. It returns -1 outside `gpuleak run`; then it is for the
 * reporter to print why a gate failed. */
int gate_attend(const char *ledger_name);

/* Writes the outcome, and closes `file`, which may be -1. Call it when every output of the last
 * report is written: `run` may return at once. */
void gate_publish(int file, const struct gate_outcome *outcome);

/* The check of `run`, which holds beside any that a descendant's own variables ask for. The second
 * gives `own` unless `run` has a gate, which the third tells. */
void gate_write_check(int folder, const struct options *options);
struct options gate_check_of_run(struct options own);
bool gate_is_in_force(void);

/* An outcome file, as `run` sees it. */
struct gate_answer {
    bool answered;
    pid_t reporter; /* the one that attends to it, or 0 */
    struct gate_outcome outcome;
};

void gate_read(int folder, const char *ledger_name, struct gate_answer *answer);
