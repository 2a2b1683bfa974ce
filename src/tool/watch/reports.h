/* Makes and delivers the reports of one watched program. */
#pragma once

#include "tool/check/suppressions.h"
#include "tool/compare/changes.h"
#include "tool/load/reader.h"
#include "tool/watch/outputs.h"
#include "tool/watch/sampler.h"

struct reporter {
    struct program program;
    struct options options;
    struct sampler sampler;
    struct symbols *symbols;
    struct suppressions *suppressions;
    struct outputs *outputs;
    struct changes changes;
    char *ledger_path; /* NULL for a memfd */
    int outcome_file;  /* for `gpuleak run`, or -1 */
};

/* Lets a waiting program wait for as long as reading and symbolising may take. */
void reporter_begin_work(struct reporter *reporter);

/* Each of these also answers the request, if there is one. report_snapshot returns whether the
 * program was waiting for it, which it does after a call of its own but not after a signal. */
bool report_snapshot(struct reporter *reporter);
void report_check(struct reporter *reporter);
void report_interval(struct reporter *reporter);
void report_allocation_failure(struct reporter *reporter);

/* At exit, or after death: also judges the gate, and removes the ledger. */
void report_last(struct reporter *reporter);
