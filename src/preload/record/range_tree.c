/* A treap: ordered by address, and kept shallow by a heap order on random priorities. */
#include "preload/record/range_tree.h"

#include "preload/base/arena.h"

#include <stddef.h>

enum side { LOWER, HIGHER };

struct range_node {
    struct range range;
    struct range_node *sides[2];
    uint64_t last_end; /* of this range and all below it */
    uint64_t priority;
};

static bool comes_before(const struct range *range, uint64_t start, ledger_ref record) {
    return range->start != start ? range->start < start : range->record < record;
}

static uint64_t next_priority(void) {
    static uint64_t state;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return state;
}

static struct range_node *updated(struct range_node *node) {
    node->last_end = node->range.end;
    for (enum side side = LOWER; side <= HIGHER; side++)
        if (node->sides[side] && node->sides[side]->last_end > node->last_end)
            node->last_end = node->sides[side]->last_end;
    return node;
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the tree, which is shallow */

static struct range_node *with(struct range_node *top, struct range_node *node) {
    if (!top)
        return updated(node);
    enum side side = comes_before(&top->range, node->range.start, node->range.record);
    struct range_node *child = top->sides[side] = with(top->sides[side], node);
    if (child->priority <= top->priority)
        return updated(top);
    top->sides[side] = child->sides[!side];
    child->sides[!side] = updated(top);
    return updated(child);
}

static struct range_node *joined(struct range_node *lower, struct range_node *higher) {
    if (!lower || !higher)
        return lower ? lower : higher;
    if (lower->priority > higher->priority) {
        lower->sides[HIGHER] = joined(lower->sides[HIGHER], higher);
        return updated(lower);
    }
    higher->sides[LOWER] = joined(lower, higher->sides[LOWER]);
    return updated(higher);
}

static struct range_node *without(struct range_tree *tree, struct range_node *top, uint64_t start,
                                  ledger_ref record) {
    if (!top)
        return NULL;
    if (top->range.record != record) {
        enum side side = comes_before(&top->range, start, record);
        top->sides[side] = without(tree, top->sides[side], start, record);
        return updated(top);
    }
    struct range_node *rest = joined(top->sides[LOWER], top->sides[HIGHER]);
    top->sides[LOWER] = tree->free_nodes;
    tree->free_nodes = top;
    return rest;
}

static const struct range *first_in(const struct range_node *node, const struct range *after,
                                    uint64_t start, uint64_t end) {
    for (; node && node->last_end > start; node = node->sides[HIGHER]) {
        if (!comes_before(after, node->range.start, node->range.record))
            continue;
        const struct range *found = first_in(node->sides[LOWER], after, start, end);
        if (found || node->range.start >= end)
            return found;
        if (node->range.end > start)
            return &node->range;
    }
    return NULL;
}

/* NOLINTEND(misc-no-recursion) */

bool range_tree_add(struct range_tree *tree, struct range range) {
    struct range_node *node = tree->free_nodes ? tree->free_nodes : arena_alloc(sizeof *node);
    if (!node)
        return false;
    tree->free_nodes = node->sides[LOWER];
    *node = (struct range_node){.range = range, .priority = next_priority()};
    tree->root = with(tree->root, node);
    return true;
}

void range_tree_remove(struct range_tree *tree, uint64_t start, ledger_ref record) {
    tree->root = without(tree, tree->root, start, record);
}

struct range range_tree_next(const struct range_tree *tree, struct range after, uint64_t start,
                             uint64_t end) {
    const struct range *found = first_in(tree->root, &after, start, end);
    return found ? *found : NO_RANGE;
}
