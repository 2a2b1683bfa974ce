/* What the timeline of large blocks adds to an account. */
#pragma once

#include "tool/model/model.h"

/* Fills in the largest blocks, what was idle, and the savings. */
void find_large_blocks(struct report *report, struct account *account, bool at_failure);
