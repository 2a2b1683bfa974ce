/* A copy of the references in Java's heap that may lead to a handle. The whole JVM stands still
 * while it is taken, and the paths are found afterwards. */
#pragma once

#include "preload/base/deadline.h"
#include "preload/holders/java_classes.h"
#include "preload/holders/label_table.h"

/* An object, whose index is its tag. The classes come first, and their edges are their statics. */
struct java_node {
    uint32_t class;
    uint32_t first_edge; /* or 0 */
    /* The outermost node of the container, or the chain, that it is part of. There, `followed`
     * counts the parts, of which at first only a sample is taken. */
    uint32_t container, followed;
    uint32_t way_in; /* the edge by which the search for paths came, or 0 */
    uint32_t label;
    bool is_cut, is_wanted, is_reached;
};

struct java_edge {
    uint32_t from, next;
    uint32_t to; /* a node, or the index of a block */
    int32_t field;
    bool is_to_block;
};

struct java_root {
    enum java_root_sort { FROM_FRAME, FROM_THREAD, FROM_JNI, FROM_THREAD_LOCAL, FROM_CLEANER } sort;
    uint32_t node;
    int32_t slot;
    void *method;
};

struct java_heap {
    struct java_classes classes;
    struct live_blocks blocks; /* the holder of each is a number of `labels` */
    struct labels labels;
    struct java_node *nodes;
    struct java_edge *edges; /* from 1 */
    struct java_root *roots; /* those of a thread from its innermost frame outwards */
    uint32_t node_count, edge_count, root_count;
    uint32_t node_room, edge_room, root_room;
    struct deadline deadline;
    bool takes_all;  /* and not only samples, and the containers that are wanted */
    bool is_sampled; /* something was left out of the last copy */
    bool is_stopped; /* it ran out of time or of room */
};

/* Takes the copy, anew each time. The nodes stay. The classes must be loaded. */
void java_heap_copy(struct java_heap *heap);
void java_heap_free(struct java_heap *heap);

static inline enum class_sort java_sort_of(const struct java_heap *heap, uint32_t node) {
    return heap->classes.items[heap->nodes[node].class].sort;
}

/* java_paths.c. Gives a holder to each block that has none and that the copy leads to. Returns
 * whether that led through a container of which it has only a sample, which is then wanted. */
bool java_claim_blocks(struct java_heap *heap);
