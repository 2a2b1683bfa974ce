/* A running process that is watched. Its ledger is read from outside: it is sent no signal. */
#pragma once

#include "tool/check/suppressions.h"
#include "tool/cli/command.h"
#include "tool/load/reader.h"

#include <sys/types.h>

struct target {
    pid_t pid;
    int ledger;
    struct symbols *symbols;
    struct read_options options;
    struct suppressions *suppressions; /* the process's own */
};

/* The ledger of `*pid` or, where that is a launcher such as `gpuleak run`, of its one descendant
 * that has a ledger; then `*pid` becomes the descendant's. Fails as ledger_find does. */
int target_find_ledger(pid_t *pid, const char **error);

/* Has the reporter of each watched descendant, other than `skipped`, take a snapshot. */
void target_snapshot_descendants(pid_t ancestor, pid_t skipped);

/* Opens the process that the first operand names, or else the user's one watched process.
 * Complains, and returns false, if it cannot. */
bool target_open(struct target *target, const struct invocation *invocation, bool use_debuginfod);
void target_close(struct target *target);

/* Has a Python program find what keeps its blocks, for the next report. */
void target_ask_for_holders(const struct target *target);

/* A report of this moment, for report_free; or NULL, with the cause. The process's own suppressions
 * apply if `suppressions` is NULL. */
struct report *target_report(const struct target *target, const struct suppressions *suppressions,
                             const char **error);
