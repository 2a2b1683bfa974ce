/* A treap: ordered by address, and kept shallow by a heap order on random priorities. */
#include "preload/record/range_tree.h"

#include "preload/base/arena.h"

#include <stddef.h>

enum side { LOWER, HIGHER };

/* An address with its top bit flipped, which as a signed number keeps its order. A search leaves
 * what it passed on the stack, where a true address would get into the unset parts of the next
 * kernel's arguments, and make that block look used. */
typedef int64_t position;

static position position_of(uint64_t address) {
    return (position)(address ^ (uint64_t)INT64_MIN);
}

static uint64_t address_at(position place) {
    return (uint64_t)place ^ (uint64_t)INT64_MIN;
}

struct range_node {
    position start, end;
    position last_end; /* of this range and all below it */
    struct range_node *sides[2];
    ledger_ref record;
    uint32_t tag;
    uint64_t priority;
};

static bool comes_before(const struct range_node *node, position start, ledger_ref record) {
    return node->start != start ? node->start < start : node->record < record;
}

static uint64_t next_priority(void) {
    static uint64_t state;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return state;
}

static struct range_node *updated(struct range_node *node) {
    node->last_end = node->end;
    for (enum side side = LOWER; side <= HIGHER; side++)
        if (node->sides[side] && node->sides[side]->last_end > node->last_end)
            node->last_end = node->sides[side]->last_end;
    return node;
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the tree, which is shallow */

static struct range_node *with(struct range_node *top, struct range_node *node) {
    if (!top)
        return updated(node);
    enum side side = comes_before(top, node->start, node->record);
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

static struct range_node *without(struct range_tree *tree, struct range_node *top, position start,
                                  ledger_ref record) {
    if (!top)
        return NULL;
    if (top->record != record) {
        enum side side = comes_before(top, start, record);
        top->sides[side] = without(tree, top->sides[side], start, record);
        return updated(top);
    }
    struct range_node *rest = joined(top->sides[LOWER], top->sides[HIGHER]);
    top->sides[LOWER] = tree->free_nodes;
    tree->free_nodes = top;
    return rest;
}

static const struct range_node *first_in(const struct range_node *node,
                                         const struct range_node *after, position start,
                                         position end) {
    while (node && node->last_end > start) {
        bool is_too_high = node->start >= end;
        if (!is_too_high && comes_before(after, node->start, node->record)) {
            const struct range_node *found = first_in(node->sides[LOWER], after, start, end);
            if (found || node->end > start)
                return found ? found : node;
        }
        node = node->sides[is_too_high ? LOWER : HIGHER];
    }
    return NULL;
}

/* NOLINTEND(misc-no-recursion) */

bool range_tree_add(struct range_tree *tree, struct range range) {
    struct range_node *node = tree->free_nodes ? tree->free_nodes : arena_alloc(sizeof *node);
    if (!node)
        return false;
    tree->free_nodes = node->sides[LOWER];
    *node =
        (struct range_node){position_of(range.start), position_of(range.end),
                            .record = range.record, .tag = range.tag, .priority = next_priority()};
    tree->root = with(tree->root, node);
    return true;
}

void range_tree_remove(struct range_tree *tree, uint64_t start, ledger_ref record) {
    tree->root = without(tree, tree->root, position_of(start), record);
}

struct range range_tree_next(const struct range_tree *tree, struct range after, uint64_t start,
                             uint64_t end) {
    const struct range_node last = {position_of(after.start), .record = after.record};
    const struct range_node *found =
        first_in(tree->root, &last, position_of(start), position_of(end));
    return found ? (struct range){address_at(found->start), address_at(found->end), found->record,
                                  found->tag}
                 : NO_RANGE;
}
