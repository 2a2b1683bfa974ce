/* A treap: ordered by address, and kept shallow by a heap order on random priorities. */
#include "preload/record/range_tree.h"

#include "preload/base/arena.h"

#include <stddef.h>

struct node {
    struct range range;
    struct node *left, *right;
    uint64_t priority;
};

static struct node *root, *free_nodes;

static bool comes_before(const struct node *node, uint64_t start, ledger_ref record) {
    return node->range.start != start ? node->range.start < start : node->range.record < record;
}

static uint64_t next_priority(void) {
    static uint64_t state;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return state;
}

bool range_tree_add(struct range range) {
    struct node *node = free_nodes ? free_nodes : arena_alloc(sizeof *node);
    if (!node)
        return false;
    free_nodes = node->left;
    *node = (struct node){.range = range, .priority = next_priority()};
    struct node **link = &root;
    while (*link && (*link)->priority > node->priority)
        link = comes_before(*link, range.start, range.record) ? &(*link)->right : &(*link)->left;

    /* What hung here is split between the new node's two sides. */
    struct node *rest = *link;
    struct node **lower = &node->left;
    struct node **higher = &node->right;
    *link = node;
    while (rest) {
        if (comes_before(rest, range.start, range.record)) {
            *lower = rest;
            lower = &rest->right;
            rest = rest->right;
        } else {
            *higher = rest;
            higher = &rest->left;
            rest = rest->left;
        }
    }
    *lower = *higher = NULL;
    return true;
}

void range_tree_remove(uint64_t start, ledger_ref record) {
    struct node **link = &root;
    while (*link && (*link)->range.record != record)
        link = comes_before(*link, start, record) ? &(*link)->right : &(*link)->left;
    struct node *node = *link;
    if (!node)
        return;
    struct node *lower = node->left;
    struct node *higher = node->right;
    while (lower && higher) {
        if (lower->priority > higher->priority) {
            *link = lower;
            link = &lower->right;
            lower = lower->right;
        } else {
            *link = higher;
            link = &higher->left;
            higher = higher->left;
        }
    }
    *link = lower ? lower : higher;
    node->left = free_nodes;
    free_nodes = node;
}

const struct range *range_tree_find(uint64_t address) {
    const struct node *best = NULL;
    for (const struct node *node = root; node;) {
        bool is_candidate = node->range.start <= address;
        best = is_candidate ? node : best;
        node = is_candidate ? node->right : node->left;
    }
    return best && address < best->range.end ? &best->range : NULL;
}

void range_tree_forget(void) {
    root = free_nodes = NULL;
}
