#include "preload/holders/graph.h"

#include "preload/base/arena.h"

enum { FIRST_CAPACITY = 1024, MOST_NODES = 1 << 22, SLOTS_PER_NODE = 2 };

/* Neighbours in memory get neighbouring slots, which spares the cache. */
static uint32_t hash_of(py_ref object) {
    return (uint32_t)((uintptr_t)object >> 4) +
           (uint32_t)(((uintptr_t)object >> 12) * 0x9e3779b97f4a7c15 >> 32);
}

static uint32_t *slot_at(const struct graph *graph, uint32_t hash) {
    return &graph->slots[hash & (SLOTS_PER_NODE * graph->capacity - 1)];
}

void graph_prefetch(const struct graph *graph, py_ref object) {
    if (graph->slots)
        __builtin_prefetch(slot_at(graph, hash_of(object)));
}

static uint32_t *slot_of(const struct graph *graph, py_ref object) {
    for (uint32_t at = hash_of(object), step = 1;; at += step++) {
        uint32_t *slot = slot_at(graph, at);
        if (!*slot || graph->nodes[*slot - 1].object == object)
            return slot;
    }
}

uint32_t graph_find(const struct graph *graph, py_ref object) {
    return graph->slots ? *slot_of(graph, object) - 1 : NO_NODE;
}

static size_t bytes_for(uint32_t capacity) {
    return capacity * (sizeof(struct node) + SLOTS_PER_NODE * sizeof(uint32_t));
}

/* The slots follow the nodes. They move to where nothing has been written yet. */
static bool grow(struct graph *graph) {
    uint32_t capacity = graph->capacity ? 4 * graph->capacity : FIRST_CAPACITY;
    struct node *nodes =
        pages_resize(graph->nodes, bytes_for(graph->capacity), bytes_for(capacity));
    if (!nodes)
        return false;
    graph->nodes = nodes;
    graph->slots = (uint32_t *)(nodes + capacity);
    graph->capacity = capacity;
    for (uint32_t i = 0; i < graph->count; i++)
        *slot_of(graph, nodes[i].object) = i + 1;
    return true;
}

uint32_t graph_add(struct graph *graph, py_ref object, uint32_t parent) {
    graph->is_full = graph->is_full || graph->count == MOST_NODES ||
                     (graph->count == graph->capacity && !grow(graph));
    uint32_t *slot = graph->is_full ? NULL : slot_of(graph, object);
    if (!slot || *slot)
        return NO_NODE;
    graph->nodes[graph->count] = (struct node){.object = object, .parent = parent};
    *slot = ++graph->count;
    return graph->count - 1;
}

void graph_pin(struct graph *graph, uint32_t index) {
    if (index != NO_NODE && !graph->nodes[index].is_pinned) {
        graph->nodes[index].is_pinned = true;
        py.Py_IncRef(graph->nodes[index].object);
    }
}

void graph_free(struct graph *graph) {
    for (uint32_t i = 0; i < graph->count; i++)
        if (graph->nodes[i].is_pinned)
            py.Py_DecRef(graph->nodes[i].object);
    pages_free(graph->nodes, bytes_for(graph->capacity));
    *graph = (struct graph){0};
}
