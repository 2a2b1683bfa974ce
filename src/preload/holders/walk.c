#include "preload/holders/walk.h"

#include "preload/base/arena.h"
#include "preload/holders/autograd.h"
#include "preload/holders/locals.h"
#include "preload/holders/types.h"
#include "preload/holders/walk_state.h"
#include "shared/pile.h"

#include <stdlib.h>
#include <string.h>

/* A tensor that is no more than this share of a large block is a view worth a word. */
enum { VIEW_SHARE = 4, LEAST_VIEWED_BYTES = 64 << 10 };

enum { LOOK_AHEAD = 8 };

static bool may_lead_to_a_block(py_ref object) {
    enum role role = type_known_as(object->type)->role;
    return role >= ROLE_ADDRESS || (role != ROLE_MODULE && py_is_container(object));
}

static void admit_child(struct walk *walk) {
    struct node child = walk->waiting[walk->admitted++ % WALK_WAITING];
    if (may_lead_to_a_block(child.object))
        graph_add(&walk->graph, child.object, child.parent);
}

/* Returns whether there is a node to expand. */
static bool has_next(struct walk *walk) {
    while (walk->expanded == walk->graph.count && walk->admitted != walk->met)
        admit_child(walk);
    return walk->expanded < walk->graph.count;
}

/* A class is reached by its name, and not through one of its instances. */
static int visit_child(py_ref child, void *context) {
    struct walk *walk = context;
    if (!child || child == &walk->graph.nodes[walk->parent].object->type->head)
        return 0;
    if (walk->met - walk->admitted == WALK_WAITING)
        admit_child(walk);
    __builtin_prefetch(&child->type);
    graph_prefetch(&walk->graph, child);
    walk->waiting[walk->met++ % WALK_WAITING] =
        (struct node){.object = child, .parent = walk->parent};
    return 0;
}

static void expand_node(struct walk *walk, uint32_t index) {
    py_ref object = walk->graph.nodes[index].object;
    walk->parent = index;
    if (py_is_container(object))
        object->type->traverse(object, visit_child, walk);
}

static enum role role_at(const struct walk *walk, uint32_t index) {
    return type_known_as(walk->graph.nodes[index].object->type)->role;
}

void walk_expand(struct walk *walk) {
    for (; has_next(walk); walk->expanded++) {
        if (walk->expanded + LOOK_AHEAD < walk->graph.count)
            __builtin_prefetch(walk->graph.nodes[walk->expanded + LOOK_AHEAD].object);
        enum role role = role_at(walk, walk->expanded);
        walk->graph.nodes[walk->expanded].is_plain = role < ROLE_ADDRESS && role != ROLE_OPTIMIZER;
        if (walk->enters_optimizers || role != ROLE_OPTIMIZER)
            expand_node(walk, walk->expanded);
    }
}

/* They come last, so that a parameter is its model's. */
static void enter_optimizers(struct walk *walk) {
    walk->enters_optimizers = true;
    for (uint32_t i = walk->claimed; i < walk->expanded; i++)
        if (!walk->graph.nodes[i].is_plain && role_at(walk, i) == ROLE_OPTIMIZER)
            expand_node(walk, i);
    walk_expand(walk);
}

void walk_add_root(struct walk *walk, py_ref object, struct root root) {
    if (walk->root_count == walk->root_capacity) {
        size_t capacity = 2 * walk->root_capacity + 256;
        struct root *roots = pages_resize(walk->roots, walk->root_capacity * sizeof *roots,
                                          capacity * sizeof *roots);
        if (!roots)
            return;
        walk->roots = roots;
        walk->root_capacity = capacity;
    }
    root.node = may_lead_to_a_block(object) ? graph_add(&walk->graph, object, NO_NODE) : NO_NODE;
    if (root.node != NO_NODE)
        walk->roots[walk->root_count++] = root;
}

/* The locals of a running step() wait, so that an optimizer's state is its own. */
static void add_local(const char *function, const char *name, py_ref value, void *context) {
    struct walk *walk = context;
    if (walk->enters_optimizers || !walk->is_in_optimizer)
        walk_add_root(walk, value,
                      (struct root){.kind = ROOT_LOCAL, .scope = function, .name = name});
    walk->is_in_optimizer |=
        strcmp(name, "self") == 0 && type_known_as(value->type)->role == ROLE_OPTIMIZER;
}

static py_ref globals_of(py_ref module) {
    return module && type_known_as(module->type)->role == ROLE_MODULE ? py.PyModule_GetDict(module)
                                                                      : NULL;
}

static void add_globals(struct walk *walk, py_ref module, const char *name) {
    py_ref globals = globals_of(module);
    py_ref key = NULL;
    py_ref value = NULL;
    /* IPython's _, __ and ___ are the last few of what Out keeps. */
    bool is_notebook = globals && py.PyDict_GetItemString(globals, "_oh");
    for (ssize_t at = 0; globals && py.PyDict_Next(globals, &at, &key, &value);) {
        const char *text = py_text(key);
        if (!is_notebook || text[strspn(text, "_")])
            walk_add_root(walk, value,
                          (struct root){.kind = ROOT_GLOBAL, .scope = name, .name = text});
    }
}

/* A function leads to the globals of its module, and so would lead everywhere. */
static void bar_modules(struct walk *walk) {
    py_ref name = NULL;
    py_ref module = NULL;
    for (ssize_t at = 0; py.PyDict_Next(py.PyImport_GetModuleDict(), &at, &name, &module);)
        if (globals_of(module))
            graph_add(&walk->graph, globals_of(module), NO_NODE);
    walk->expanded = walk->claimed = walk->graphs_claimed = walk->graph.count;
}

static void add_other_modules(struct walk *walk) {
    py_ref name = NULL;
    py_ref module = NULL;
    for (ssize_t at = 0; py.PyDict_Next(py.PyImport_GetModuleDict(), &at, &name, &module);)
        add_globals(walk, module, py_text(name));
}

static int by_node(const void *node, const void *root) {
    uint32_t wanted = *(const uint32_t *)node;
    uint32_t own = ((const struct root *)root)->node;
    return (wanted > own) - (wanted < own);
}

static struct label label_of_root(const struct walk *walk, uint32_t index) {
    const struct root *root = bsearch(&index, walk->roots, walk->root_count, sizeof *root, by_node);
    py_ref object = walk->graph.nodes[index].object;
    if (root->kind == ROOT_GLOBAL)
        return label_of_global(root->scope, root->name);
    if (root->kind == ROOT_LOCAL)
        return label_of_local(root->scope, root->name);
    struct label label =
        label_of_orphan(object, root->kind == ROOT_NATIVE ? CAUSE_NATIVE : CAUSE_GARBAGE);
    label.is_void = root->kind == ROOT_LONE_GARBAGE;
    if (root->kind == ROOT_GARBAGE)
        describe_cycle(object, label.detail, sizeof label.detail);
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
        nodes[at].label ? *labels_at(&walk->labels, nodes[at].label) : label_of_root(walk, at);
    nodes[at].label = nodes[at].label ? nodes[at].label : labels_number(&walk->labels, &label);
    while (child != NO_NODE) {
        uint32_t next = nodes[child].parent;
        nodes[child].parent = at;
        label_follow(&label, nodes[at].object, nodes[child].object);
        nodes[child].label = labels_number(&walk->labels, &label);
        at = child;
        child = next;
    }
}

struct claim {
    struct walk *walk;
    struct label label;
    uint32_t number; /* of the label, once it is needed */
};

static void claim_block(uint64_t address, void *context) {
    struct claim *claim = context;
    struct live_block *block = keepers_find_block(claim->walk->blocks, address);
    if (!block || block->keeper || claim->label.is_void)
        return;
    if (!claim->number)
        claim->number = labels_number(&claim->walk->labels, &claim->label);
    block->keeper = claim->number;
}

static void claim_tensor(struct walk *walk, struct node node, uint64_t address) {
    const struct live_block *block = keepers_find_block(walk->blocks, address);
    if (!block)
        return;
    struct claim claim = {walk, *labels_at(&walk->labels, node.label), 0};
    struct claim of_gradient = claim;
    if (type_known_as(node.object->type)->role == ROLE_PARAMETER ||
        (claim.label.model_length && strstr(claim.label.path, "._buffers"))) {
        label_as_part_of_model(&claim.label, " <parameters>", CAUSE_PARAMETERS);
        label_as_part_of_model(&of_gradient.label, " <gradients>", CAUSE_GRADIENTS);
    } else {
        label_mark(&of_gradient.label, ".grad", CAUSE_VARIABLE);
        if (block->bytes >= LEAST_VIEWED_BYTES &&
            autograd_bytes_of(node.object) <= block->bytes / VIEW_SHARE)
            label_mark(&claim.label, " <view>", CAUSE_VIEW);
    }
    claim_block(address, &claim);
    if (walk->reads_autograd)
        claim_block(autograd_gradient_of(node.object), &of_gradient);
}

static void claim_for(struct walk *walk, struct node node) {
    struct known_type known = *type_known_as(node.object->type);
    const struct label *label = labels_at(&walk->labels, node.label);
    if (known.role == ROLE_ADDRESS && !label->is_in_array)
        return;
    uint64_t address = known.read_address(&known, node.object);
    if (known.role >= ROLE_TENSOR)
        claim_tensor(walk, node, address);
    else
        claim_block(address, &(struct claim){walk, *label, node.label});
}

/* A library may let go of the GIL while it reads an address. So all is named and pinned first, and
 * nothing else in the graph is looked at again. */
static void claim_blocks(struct walk *walk) {
    uint32_t first = walk->claimed;
    for (; walk->claimed < walk->graph.count; walk->claimed++)
        if (!walk->graph.nodes[walk->claimed].is_plain &&
            role_at(walk, walk->claimed) >= ROLE_ADDRESS) {
            graph_pin(&walk->graph, walk->claimed);
            name_path(walk, walk->claimed);
        }
    for (uint32_t i = first; i < walk->claimed; i++)
        if (walk->graph.nodes[i].is_pinned && walk->graph.nodes[i].label &&
            role_at(walk, i) >= ROLE_ADDRESS)
            claim_for(walk, walk->graph.nodes[i]);
}

/* A few blocks of any pile are in the hands of the expression that is running. */
static bool has_explained(const struct walk *walk, bool explains_all) {
    size_t left = 0;
    for (size_t i = 0; i < walk->blocks.count; i++)
        left += !walk->blocks.items[i].keeper && (explains_all || walk->blocks.items[i].is_suspect);
    return left < (explains_all || walk->is_for_check ? 1 : PILE_LEAST_ROUNDS / 2);
}

static void claim_graphs(struct walk *walk) {
    for (; walk->graphs_claimed < walk->claimed; walk->graphs_claimed++) {
        struct node node = walk->graph.nodes[walk->graphs_claimed];
        if (!node.is_pinned || !node.label || type_known_as(node.object->type)->role != ROLE_TENSOR)
            continue;
        struct claim claim = {walk, *labels_at(&walk->labels, node.label), 0};
        label_mark(&claim.label, " <autograd graph>", CAUSE_AUTOGRAD);
        autograd_visit_saved(node.object, &walk->autograd_nodes, claim_block, &claim);
    }
}

/* Returns whether the walk can end here. */
static bool finish_stage(struct walk *walk, bool explains_all) {
    claim_blocks(walk);
    if (walk->reads_autograd && !has_explained(walk, explains_all))
        claim_graphs(walk);
    return walk->graph.is_full || has_explained(walk, explains_all);
}

static void search(struct walk *walk, py_ref collector, bool explains_all) {
    bar_modules(walk);
    add_globals(walk, py_module("__main__"), "");
    walk_expand(walk);
    locals_of_running_frames(add_local, walk);
    walk_expand(walk);
    enter_optimizers(walk);
    if (walk->is_in_optimizer)
        locals_of_running_frames(add_local, walk);
    walk_expand(walk);
    if (finish_stage(walk, explains_all))
        return;
    add_other_modules(walk);
    walk_expand(walk);
    if (finish_stage(walk, false))
        return;
    py_ref all_objects = py.PyObject_CallMethod(collector, "get_objects", NULL);
    py.PyErr_Clear();
    if (py_is(all_objects, PY_LIST)) {
        walk_orphans(walk, all_objects);
        finish_stage(walk, false);
    }
    py.Py_DecRef(all_objects);
}

static struct keeper_words describe(uint32_t keeper, void *labels) {
    const struct label *label = labels_at(labels, keeper);
    return (struct keeper_words){label->path, label->detail, label->cause};
}

bool walk_python(bool explains_all, uint64_t since_serial) {
    struct walk walk = {.blocks = keepers_list_blocks(true, since_serial),
                        .is_for_check = since_serial};
    bool is_complete = false;
    py_ref collector = py_module("gc");
    if (collector && walk.blocks.count && (explains_all || !has_explained(&walk, false)) &&
        labels_open(&walk.labels)) {
        bool was_collecting = take_truth(py.PyObject_CallMethod(collector, "isenabled", NULL));
        py.Py_DecRef(py.PyObject_CallMethod(collector, "disable", NULL));
        py_ref guard = autograd_begin(&walk.reads_autograd);
        types_forget();
        search(&walk, collector, explains_all);
        autograd_end(guard);
        if (was_collecting)
            py.Py_DecRef(py.PyObject_CallMethod(collector, "enable", NULL));
        py.PyErr_Clear();
        keepers_store(walk.blocks, describe, &walk.labels);
        is_complete = !walk.graph.is_full;
    }
    if (walk.graph.is_full)
        record_notice(REMARK_WALK_CUT, NULL, GRAPH_MOST_NODES);
    graph_free(&walk.autograd_nodes);
    graph_free(&walk.graph);
    labels_free(&walk.labels);
    pages_free(walk.roots, walk.root_capacity * sizeof *walk.roots);
    keepers_free_blocks(walk.blocks);
    return is_complete;
}
