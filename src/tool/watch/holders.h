/* Asks a running program what keeps its Python objects alive. It stores the answer in its ledger.
 */
#pragma once

#include "shared/ledger.h"

/* Waits for the walk, but not for long: a program that does not let go of the GIL gets its report
 * without new holders. `since_serial` is the mark of a check, or 0. */
void holders_ask(struct ledger_control *control, uint64_t since_serial);
