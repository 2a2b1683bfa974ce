/* What the files of the walk share. */
#pragma once

#include "preload/base/deadline.h"
#include "preload/holders/graph.h"
#include "preload/holders/labels.h"
#include "preload/holders/opaque.h"

enum { WALK_WAITING = 16 };

struct walk {
    struct live_blocks blocks; /* the holder of each is a number of `labels` */
    struct labels labels;
    struct graph graph;
    struct graph autograd_nodes;
    /* The containers of which only a sample has been followed. Here a node's `parent` is its index
     * in `graph`, and it `is_plain` once the rest has been followed too. */
    struct graph large;
    const struct graph *newest; /* during walk_newest_garbage */
    struct deadline to_expand, to_claim;
    bool has_gaps;      /* time ran out before all that a start leads to had been reached */
    size_t unexplained; /* blocks without a holder */
    size_t unexplained_suspects;
    uint32_t first_garbage; /* an index into the graph */
    /* How far each pass has come through the graph. */
    uint32_t expanded, claimed, graphs_claimed;
    uint32_t parent;        /* the node that is being expanded */
    uint32_t children_left; /* of its sample */
    bool takes_samples;
    /* A ring of the children that have been met, and are on their way into the cache. */
    struct node waiting[WALK_WAITING];
    uint32_t met, admitted;
    bool is_for_peak;
    bool is_for_check; /* even one block without a holder matters */
    /* It also takes a block's address for the block, in an integer or in an object of a class that
     * we do not know. Such a guess gives way to an object that is known to own the block. */
    bool guesses;
    struct opaque_search opaque;
    bool takes_librarys_locals;
    bool enters_optimizers;
    bool is_in_optimizer; /* the frames have come to a method of one */
    bool reads_autograd;  /* no backward() is changing graphs and gradients */

    struct start {
        uint32_t node;
        enum start_kind {
            START_GLOBAL,
            START_LOCAL,
            START_NATIVE,
            START_GARBAGE,
            START_LONE_GARBAGE
        } kind;
        const char *scope, *name;
        bool is_librarys;
    } * starts; /* in order of their nodes */
    size_t start_count, start_capacity;
};

/* Adds a start, unless it has been reached or can lead to no block. */
void walk_add_start(struct walk *walk, py_ref object, struct start start);

/* Goes as far as the starts lead, nearest first. */
void walk_expand(struct walk *walk);

/* orphans.c. Walks what no name leads to: first what native code holds, and then the garbage. */
void walk_orphans(struct walk *walk);

/* The garbage among the newest objects alone, which needs no walk of all that is alive. Meanwhile
 * the walk may enter only what is garbage too. */
void walk_newest_garbage(struct walk *walk);
bool walk_may_enter(const struct walk *walk, py_ref object);

/* Writes the attribute through which garbage leads back to itself, or "". */
void describe_cycle(const struct walk *walk, py_ref object, char *text, size_t size);

/* claims.c. Gives each block that has been reached its holder. A library may let go of the GIL
 * meanwhile, so afterwards only pinned objects and new nodes may be looked at. */
void walk_claim_blocks(struct walk *walk);

/* Whether its holder is only a guess at garbage, which may merely have noted the address. That
 * gives way to any other guess. */
bool walk_doubts(const struct walk *walk, const struct live_block *block);

/* Claims what the autograd graphs of the tensors that have been claimed keep. */
void walk_claim_graphs(struct walk *walk);

/* Names the layers that have made the timeline's blocks. It must come before any claim. */
void walk_name_layers(struct walk *walk);
