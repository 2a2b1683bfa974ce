/* Address ranges, which may overlap, found by an address inside them. Call with the recorder's lock
 * held. */
#pragma once

#include "shared/ledger.h"

#include <stdbool.h>

struct range {
    uint64_t start, end;
    ledger_ref record; /* with `start`, what tells it from any other */
};

/* Returns false without memory. */
bool range_tree_add(struct range range);
void range_tree_remove(uint64_t start, ledger_ref record);

/* The range that starts last at or before `address`, if it holds that; or NULL. It is good until
 * the tree changes. */
const struct range *range_tree_find(uint64_t address);

/* For a forked child. */
void range_tree_forget(void);
