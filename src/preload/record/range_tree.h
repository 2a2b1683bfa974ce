/* Address ranges, which may overlap, found by the addresses inside them. Call with the recorder's
 * lock held. A tree that is all zero is empty, so a forked child forgets one by zeroing it. */
#pragma once

#include "shared/ledger.h"

#include <stdbool.h>

struct range {
    uint64_t start, end;
    ledger_ref record; /* with `start`, what tells it from any other */
    uint32_t tag;      /* the caller's own */
};

struct range_tree {
    struct range_node *root, *free_nodes;
};

/* Returns false without memory. */
bool range_tree_add(struct range_tree *tree, struct range range);
void range_tree_remove(struct range_tree *tree, uint64_t start, ledger_ref record);

/* The first range after `after` that overlaps [start, end); or one whose `record` is 0. Ranges are
 * in order of their start. `after` need not be in the tree any more; NO_RANGE is before all. */
struct range range_tree_next(const struct range_tree *tree, struct range after, uint64_t start,
                             uint64_t end);

#define NO_RANGE ((struct range){0})

/* The tree may be changed in the loop. */
#define FOR_EACH_RANGE(name, tree, start, end) \
    for (struct range name = NO_RANGE; ((name) = range_tree_next(tree, name, start, end)).record;)
