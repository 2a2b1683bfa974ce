/* The objects that a walk has reached, each with the one that led to it. It holds no references, so
 * it is good only while the GIL is held, but for the nodes that were pinned. */
#pragma once

#include "preload/stacks/python_api.h"

#define NO_NODE UINT32_MAX

struct node {
    py_ref object;
    uint32_t parent;     /* or NO_NODE */
    uint32_t label : 29; /* from labels.h; 0 until it is named */
    uint32_t is_pinned : 1;
    uint32_t leads_to_block : 1;
    uint32_t is_plain : 1; /* it has been seen to be neither a block nor an optimizer */
};

struct graph {
    struct node *nodes; /* they move as it grows */
    uint32_t count, capacity;
    uint32_t *slots; /* 1 + an index into the nodes, by address */
    bool is_full;
};

/* Each gives an index into the nodes, or NO_NODE. An object that is there already is not added. */
uint32_t graph_find(const struct graph *graph, py_ref object);
uint32_t graph_add(struct graph *graph, py_ref object, uint32_t parent);

/* Starts to fetch what either will need. */
void graph_prefetch(const struct graph *graph, py_ref object);

/* Keeps a node's object alive until the graph is freed. `index` may be NO_NODE. */
void graph_pin(struct graph *graph, uint32_t index);
void graph_free(struct graph *graph);

static inline bool py_is_container(py_ref object) {
    const struct py_type *type = object->type;
    return type->flags & PY_HAS_GC && type->traverse && (!type->is_gc || type->is_gc(object));
}
