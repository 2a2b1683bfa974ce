/* From a ledger to a finished report. */
#pragma once

#include "tool/check/suppressions.h"
#include "tool/load/reader.h"

/* The report of an open ledger, with every conclusion drawn: a snapshot if its program is running,
 * and otherwise its last report. On failure returns NULL, and says why. The file is not changed.
 *
 * One `symbols` may serve any number of ledgers, and makes the later ones quick. `suppressions` may
 * be NULL. */
struct report *ledger_report(int descriptor, struct symbols *symbols, struct read_options options,
                             const struct suppressions *suppressions, const char **error);
