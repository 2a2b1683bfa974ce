/* Names the paths to the objects that stand for blocks, and gives each block its holder. */
#include "preload/base/arena.h"
#include "preload/holders/autograd.h"
#include "preload/holders/locals.h"
#include "preload/holders/numpy.h"
#include "preload/holders/types.h"
#include "preload/holders/walk_state.h"
#include "preload/record/timeline.h"
#include "shared/pile.h"

#include <stdlib.h>
#include <string.h>

/* A tensor that is no more than this share of a large block is a view worth a word. */
enum { VIEW_SHARE = 4, LEAST_VIEWED_BYTES = 64 << 10 };

/* An array of addresses has one among its first words. */
enum { FIRST_WORDS = 64 };

static int by_node(const void *node, const void *start) {
    uint32_t wanted = *(const uint32_t *)node;
    uint32_t own = ((const struct start *)start)->node;
    return (wanted > own) - (wanted < own);
}

static struct label label_of_start(const struct walk *walk, uint32_t index) {
    const struct start *start =
        bsearch(&index, walk->starts, walk->start_count, sizeof *start, by_node);
    py_ref object = walk->graph.nodes[index].object;
    if (start->kind == START_GLOBAL)
        return label_of_global(start->scope, start->name);
    if (start->kind == START_LOCAL) {
        struct label local = label_of_local(start->scope, start->name);
        /* With more references than the local's and ours, it is likely to be a caller's too. */
        local.is_librarys =
            start->is_librarys ||
            (type_known_as(object->type)->role == ROLE_TENSOR && walk->is_for_peak &&
             (uint32_t)object->references > 1U + walk->graph.nodes[index].is_pinned);
        return local;
    }
    struct label label =
        label_of_orphan(object, start->kind == START_NATIVE ? CAUSE_NATIVE : CAUSE_GARBAGE);
    if (label.cause == CAUSE_EXPRESSION)
        strncpy(label.detail, function_that_builds(object), sizeof label.detail - 1);
    label.is_void = start->kind == START_LONE_GARBAGE;
    if (start->kind == START_GARBAGE)
        describe_cycle(walk, object, label.detail, sizeof label.detail);
    return label;
}

/* Names a node and all that leads to it, from the nearest that has a name. */
static void name_path(struct walk *walk, uint32_t last) {
    struct node *nodes = walk->graph.nodes;
    uint32_t child = NO_NODE;
    uint32_t at = last;
    /* The way up is turned round, so that it can be followed down again. */
    while (!nodes[at].label && nodes[at].parent != NO_NODE) {
        uint32_t parent = nodes[at].parent;
        nodes[at].parent = child;
        child = at;
        at = parent;
    }
    struct label label =
        nodes[at].label ? *labels_at(&walk->labels, nodes[at].label) : label_of_start(walk, at);
    nodes[at].label = nodes[at].label ? nodes[at].label : labels_number(&walk->labels, &label);
    while (child != NO_NODE) {
        uint32_t next = nodes[child].parent;
        nodes[child].parent = at;
        if (!deadline_has_passed(&walk->to_claim)) {
            label_follow(&label, nodes[at].object, nodes[child].object);
            nodes[child].label = labels_number(&walk->labels, &label);
        }
        at = child;
        child = next;
    }
}

struct claim {
    struct walk *walk;
    struct label label;
    uint32_t node;
    uint32_t number; /* of the label, once it is needed */
};

static void claim_block(uint64_t address, void *context) {
    struct claim *claim = context;
    struct walk *walk = claim->walk;
    struct live_block *block = holders_find_block(walk->blocks, address);
    if (!block || (block->holder && (!block->is_guessed || claim->label.is_void)))
        return;
    bool is_first = !block->holder && !block->is_ending;
    walk->unexplained -= is_first;
    walk->unexplained_suspects -= is_first && block->is_suspect;
    block->is_ending = claim->label.is_void;
    if (block->is_ending)
        return;
    if (!claim->number)
        claim->number = labels_number(&walk->labels, &claim->label);
    block->holder = claim->number;
    block->is_guessed = block->is_far = false;
    struct node *nodes = walk->graph.nodes;
    for (uint32_t at = claim->node; at != NO_NODE && !nodes[at].leads_to_block;
         at = nodes[at].parent)
        nodes[at].leads_to_block = true;
}

static struct claim claim_of(struct walk *walk, uint32_t index) {
    return (struct claim){walk, *labels_at(&walk->labels, walk->graph.nodes[index].label), index,
                          0};
}

/* Marks the claim of an array that shows only a small part of its block. The mark is taken back
 * once the arrays together show more, as the rows of one batch do. */
static void weigh_view(struct claim *claim, struct live_block *block, uint64_t shown_bytes) {
    uint64_t little = block->bytes / VIEW_SHARE;
    bool was_view = block->holder && block->shown_bytes && block->shown_bytes <= little;
    if (block->bytes < LEAST_VIEWED_BYTES || (block->holder && !block->is_guessed && !was_view) ||
        claim->label.is_void)
        return;
    block->shown_bytes += shown_bytes ? shown_bytes : block->bytes;
    if (block->shown_bytes <= little)
        label_mark(&claim->label, STEP_VIEW, "", CAUSE_VIEW);
    else if (was_view)
        block->holder = labels_number(&claim->walk->labels, &claim->label);
}

/* The outermost array on the way to a block, which is what the program has; or the node itself. */
static uint32_t array_of(const struct walk *walk, uint32_t index) {
    const struct node *nodes = walk->graph.nodes;
    while (nodes[index].parent != NO_NODE && nodes[index].label &&
           labels_at(&walk->labels, nodes[index].label)->is_in_array)
        index = nodes[index].parent;
    return index;
}

/* A layer may make its result flat, and hand out a view. */
static void note_shape(py_ref tensor, uint64_t block) {
    int64_t dimensions[LEDGER_MOST_DIMENSIONS];
    py_ref sizes = type_get(type_known_as(tensor->type), tensor, "shape");
    size_t count = py_is(sizes, PY_TUPLE) ? (size_t)py.PyTuple_Size(sizes) : 0;
    for (size_t i = 0; i < count && count <= LEDGER_MOST_DIMENSIONS; i++) {
        py_ref size = py.PyTuple_GetItem(sizes, (ssize_t)i);
        dimensions[i] = type_known_as(size->type)->role == ROLE_INTEGER
                            ? (int64_t)py.PyLong_AsUnsignedLongLongMask(size)
                            : 0;
    }
    if (count && count <= LEDGER_MOST_DIMENSIONS)
        timeline_reshape(block, (struct shape){dimensions, count});
    py.Py_DecRef(sizes);
}

static void claim_tensor(struct walk *walk, uint32_t index, struct live_block *block) {
    struct node node = walk->graph.nodes[index];
    struct claim claim = claim_of(walk, index);
    struct claim of_gradient = claim;
    if (type_known_as(node.object->type)->role == ROLE_PARAMETER || claim.label.is_in_buffers) {
        label_as_part_of_model(&claim.label, STEP_PARAMETERS, CAUSE_PARAMETERS);
        label_as_part_of_model(&of_gradient.label, STEP_GRADIENTS, CAUSE_GRADIENTS);
    } else {
        label_mark(&of_gradient.label, STEP_MEMBER, "grad", CAUSE_VARIABLE);
        if (block->bytes >= LEAST_VIEWED_BYTES)
            weigh_view(&claim, block, autograd_bytes_of(node.object));
        if (walk->is_for_peak && block->bytes >= TIMELINE_LEAST_BYTES)
            note_shape(node.object, block->start);
    }
    claim_block(block->start, &claim);
    if (walk->reads_autograd)
        claim_block(autograd_gradient_of(node.object), &of_gradient);
}

static void claim_for(struct walk *walk, uint32_t index) {
    struct node node = walk->graph.nodes[index];
    struct known_type known = *type_known_as(node.object->type);
    struct claim claim = claim_of(walk, index);
    if (known.role == ROLE_ADDRESS && !claim.label.is_in_array)
        return;
    uint64_t address = known.read_address(&known, node.object);
    struct live_block *block = holders_find_block(walk->blocks, address);
    if (block && known.role >= ROLE_TENSOR) {
        claim_tensor(walk, index, block);
    } else if (block) {
        /* An array leads to its block by several ways, and counts once. */
        uint32_t outermost = array_of(walk, index);
        const struct node *array = &walk->graph.nodes[outermost];
        const struct node *parent =
            node.parent == NO_NODE ? array : &walk->graph.nodes[node.parent];
        if (outermost == index || parent == array ||
            (parent->parent == outermost && py_is(parent->object, PY_DICT)))
            weigh_view(&claim, block,
                       array->is_pinned && block->bytes >= LEAST_VIEWED_BYTES
                           ? type_shown_bytes(array->object)
                           : 0);
        claim_block(address, &claim);
    }
}

struct guess {
    struct walk *walk;
    uint32_t node, first;
    bool is_number, is_item;
};

/* Whether a named node is an attribute of an object with a __del__, as in CuPy's streams. The
 * objects of nodes before `first` may be gone. */
static bool has_finalizing_owner(const struct walk *walk, uint32_t index, uint32_t first) {
    const struct node *nodes = walk->graph.nodes;
    uint32_t owner = nodes[index].parent;
    if (owner != NO_NODE && labels_at(&walk->labels, nodes[owner].label)->has_attributes)
        owner = nodes[owner].parent;
    if (owner == NO_NODE || owner < first ||
        type_known_as(nodes[owner].object->type)->role == ROLE_GENERATOR)
        return false;
    for (const struct py_type *type = nodes[owner].object->type; type; type = type->base)
        if (type->dict && py.PyDict_GetItemString(type->dict, "__del__"))
            return true;
    return false;
}

bool walk_doubts(const struct walk *walk, const struct live_block *block) {
    return block->is_guessed && labels_at(&walk->labels, block->holder)->cause == CAUSE_GARBAGE;
}

/* A number keeps nothing of a pool's, where each block has an object. A check must be sure. */
static void guess_block(struct live_block *block, unsigned distance, void *context) {
    const struct guess *guess = context;
    struct walk *walk = guess->walk;
    if ((block->holder && !walk_doubts(walk, block) && distance >= block->distance) ||
        block->is_ending || (block->is_pooled && (guess->is_number || walk->is_for_check)))
        return;
    name_path(walk, guess->node);
    if (!walk->graph.nodes[guess->node].label)
        return;
    struct claim claim = claim_of(walk, guess->node);
    if (claim.label.is_void)
        return;
    claim.label.is_bare_handle =
        guess->is_number &&
        !(claim.label.is_folded && has_finalizing_owner(walk, guess->node, guess->first));
    if (guess->is_item)
        label_mark(&claim.label, STEP_ITEM, "", CAUSE_CONTAINER);
    claim_block(block->start, &claim);
    block->is_guessed = block->holder;
    block->distance = (uint8_t)distance;
    block->is_far = distance >= OPAQUE_FAR;
}

static void guess_words(struct guess *guess, const uint64_t *words, size_t count) {
    bool has_any = false;
    for (size_t i = 0;
         i < count && (has_any || i < FIRST_WORDS) && !deadline_has_passed(&guess->walk->to_claim);
         i++) {
        struct live_block *block = holders_find_block(guess->walk->blocks, words[i]);
        if (block && block->start == words[i]) {
            has_any = true;
            guess_block(block, 0, guess);
        }
    }
}

/* Returns whether the nodes before it are worth another try. */
static bool guess_owner(struct walk *walk, uint32_t index) {
    py_ref object = walk->graph.nodes[index].object;
    enum role role = type_known_as(object->type)->role;
    struct guess guess = {.walk = walk, .node = index};
    struct live_block *lent = role == ROLE_NUMPY
                                  ? holders_find_block(walk->blocks, numpy_borrowed_address(object))
                                  : NULL;
    if (lent)
        guess_block(lent, 0, &guess);
    return role == ROLE_OPAQUE && opaque_visit_blocks(&walk->opaque, object, guess_block, &guess);
}

static void guess_number(struct walk *walk, uint32_t index, uint32_t first) {
    py_ref object = walk->graph.nodes[index].object;
    struct known_type known = *type_known_as(object->type);
    struct guess guess = {.walk = walk, .node = index, .first = first, .is_number = true};
    uint64_t number = 0;
    const uint64_t *words = &number;
    size_t count = 1;
    if (known.role == ROLE_INTEGER)
        number = py.PyLong_AsUnsignedLongLongMask(object);
    else if (known.role == ROLE_ADDRESS)
        number = known.read_address(&known, object);
    else if (known.role == ROLE_CTYPES)
        words = type_ctypes_words(object, &count);
    else if (known.role == ROLE_NUMPY)
        words = numpy_words(object, &count);
    else
        return;
    guess.is_item = count >= PILE_LEAST;
    guess_words(&guess, words, count);
}

/* An object that has the address is more likely to own the block than a number is. */
static void guess_blocks(struct walk *walk, uint32_t first, struct deadline *deadline) {
    uint32_t again_until = first;
    for (uint32_t i = first; i < walk->claimed && !deadline_has_passed(deadline); i++)
        again_until = guess_owner(walk, i) ? i : again_until;
    for (uint32_t i = first; i < again_until && !deadline_has_passed(deadline); i++)
        guess_owner(walk, i);
    /* The nearest owner has won, and what is reached later has no better claim. */
    for (size_t i = 0; i < walk->blocks.count; i++)
        walk->blocks.items[i].distance = 0;
    for (uint32_t i = first; i < walk->claimed && !deadline_has_passed(deadline); i++)
        guess_number(walk, i, first);
}

/* All is named first, and only the ends of paths are pinned: a tuple on the way may be one that
 * another thread is still filling, which it can do only while it has the one reference. */
void walk_claim_blocks(struct walk *walk) {
    struct node *nodes = walk->graph.nodes;
    uint32_t first = walk->claimed;
    struct deadline to_name = {.ns = (clock_exact() + walk->to_claim.ns) / 2};
    for (uint32_t i = 0; i < walk->large.count; i++)
        if (!walk->large.nodes[i].is_pinned) {
            graph_pin(&walk->large, i);
            name_path(walk, walk->large.nodes[i].parent);
        }
    walk->claimed = walk->graph.count;
    for (uint32_t i = first; i < walk->claimed && !deadline_has_passed(&to_name); i++)
        if (!nodes[i].is_plain && type_known_as(nodes[i].object->type)->role >= ROLE_ADDRESS) {
            graph_pin(&walk->graph, i);
            name_path(walk, i);
            graph_pin(&walk->graph, array_of(walk, i));
        }
    if (walk->guesses)
        guess_blocks(walk, first, &to_name);
    walk->has_gaps |= to_name.has_passed;
    for (uint32_t i = first; i < walk->claimed; i++)
        if (nodes[i].is_pinned && nodes[i].label && !deadline_has_passed(&walk->to_claim) &&
            type_known_as(nodes[i].object->type)->read_address)
            claim_for(walk, i);
}

void walk_claim_graphs(struct walk *walk) {
    for (; walk->graphs_claimed < walk->claimed; walk->graphs_claimed++) {
        struct node node = walk->graph.nodes[walk->graphs_claimed];
        if (!node.is_pinned || !node.label || deadline_has_passed(&walk->to_claim) ||
            type_known_as(node.object->type)->role != ROLE_TENSOR)
            continue;
        struct claim claim = claim_of(walk, walk->graphs_claimed);
        label_mark(&claim.label, STEP_AUTOGRAD, "", CAUSE_AUTOGRAD);
        autograd_visit_saved(node.object, &walk->autograd_nodes, &walk->to_claim, claim_block,
                             &claim);
    }
}

void walk_name_layers(struct walk *walk) {
    uint64_t *layers = pages_resize(NULL, 0, LEDGER_SPANS * sizeof *layers);
    struct graph named = {0};
    size_t count = layers ? timeline_list_layers(layers) : 0;
    for (size_t i = 0; i < count && !deadline_has_passed(&walk->to_claim); i++) {
        py_ref layer = (py_ref)(uintptr_t)layers[i];
        uint32_t index = graph_find(&walk->graph, layer);
        if (index == NO_NODE || graph_add(&named, layer, NO_NODE) == NO_NODE ||
            type_known_as(layer->type)->role != ROLE_MODEL)
            continue;
        name_path(walk, index);
        uint32_t label = walk->graph.nodes[index].label;
        if (label)
            timeline_name_layer(layers[i], labels_describe(label, &walk->labels).path);
    }
    graph_free(&named);
    pages_free(layers, LEDGER_SPANS * sizeof *layers);
}
