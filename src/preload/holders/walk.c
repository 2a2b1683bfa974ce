#include "preload/holders/walk.h"

#include "preload/base/arena.h"
#include "preload/holders/autograd.h"
#include "preload/holders/code_names.h"
#include "preload/holders/collector.h"
#include "preload/holders/locals.h"
#include "preload/holders/numpy.h"
#include "preload/holders/types.h"
#include "preload/holders/walk_state.h"
#include "shared/pile.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* A data set may be a container of millions, so at first only a sample of each is followed. */
enum { SAMPLE = 1024, LOOK_AHEAD = 8 };

/* The parts of a walk's time by which its steps must end, in percent. Freeing and storing follow.
 */
enum { GLOBALS_SHARE = 45, EXPANSION_SHARE = 75, CLAIMS_SHARE = 88 };

static bool may_lead_to_a_block(const struct walk *walk, py_ref object) {
    enum role role = type_known_as(object->type)->role;
    if (role >= ROLE_ADDRESS || (role != ROLE_MODULE && py_is_container(object)))
        return true;
    if (role == ROLE_NUMPY)
        return walk->guesses || numpy_holds_objects(object);
    if (role == ROLE_INTEGER)
        return walk->guesses &&
               holders_find_block(walk->blocks, py.PyLong_AsUnsignedLongLongMask(object));
    return walk->guesses && (role == ROLE_OPAQUE || role == ROLE_CTYPES);
}

static void admit_child(struct walk *walk) {
    struct node child = walk->waiting[walk->admitted++ % WALK_WAITING];
    if (may_lead_to_a_block(walk, child.object) && walk_may_enter(walk, child.object))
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
    if (deadline_has_passed(&walk->to_expand))
        return 1;
    if (walk->takes_samples && !walk->children_left--) {
        graph_add(&walk->large, walk->graph.nodes[walk->parent].object, walk->parent);
        return 1;
    }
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
    walk->children_left = SAMPLE;
    if (py_is_container(object))
        object->type->traverse(object, visit_child, walk);
    if (type_known_as(object->type)->role == ROLE_NUMPY)
        numpy_traverse(object, visit_child, walk);
}

static enum role role_at(const struct walk *walk, uint32_t index) {
    return type_known_as(walk->graph.nodes[index].object->type)->role;
}

void walk_expand(struct walk *walk) {
    for (; has_next(walk) && !deadline_has_passed(&walk->to_expand); walk->expanded++) {
        if (walk->expanded + LOOK_AHEAD < walk->graph.count)
            __builtin_prefetch(walk->graph.nodes[walk->expanded + LOOK_AHEAD].object);
        enum role role = role_at(walk, walk->expanded);
        walk->graph.nodes[walk->expanded].is_plain = role < ROLE_ADDRESS && role != ROLE_OPTIMIZER;
        if (walk->enters_optimizers || role != ROLE_OPTIMIZER)
            expand_node(walk, walk->expanded);
    }
    if (walk->to_expand.has_passed) {
        walk->has_gaps = true;
        walk->expanded = walk->graph.count;
        walk->admitted = walk->met;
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

void walk_add_start(struct walk *walk, py_ref object, struct start start) {
    if (walk->start_count == walk->start_capacity) {
        size_t capacity = 2 * walk->start_capacity + 256;
        struct start *starts = pages_resize(walk->starts, walk->start_capacity * sizeof *starts,
                                            capacity * sizeof *starts);
        if (!starts)
            return;
        walk->starts = starts;
        walk->start_capacity = capacity;
    }
    start.node =
        may_lead_to_a_block(walk, object) ? graph_add(&walk->graph, object, NO_NODE) : NO_NODE;
    if (start.node != NO_NODE)
        walk->starts[walk->start_count++] = start;
}

/* The locals of a running step() wait, so that an optimizer's state is its own. */
static void add_local(const char *function, const char *name, py_ref value, void *context) {
    struct walk *walk = context;
    if (walk->enters_optimizers || !walk->is_in_optimizer)
        walk_add_start(walk, value,
                       (struct start){.kind = START_LOCAL,
                                      .scope = function,
                                      .name = name,
                                      .is_librarys = walk->takes_librarys_locals});
    walk->is_in_optimizer |=
        strcmp(name, "self") == 0 && type_known_as(value->type)->role == ROLE_OPTIMIZER;
}

static void add_globals(struct walk *walk, py_ref module, const char *name) {
    py_ref globals = py_globals(module);
    py_ref key = NULL;
    py_ref value = NULL;
    /* IPython's _, __ and ___ are the last few of what Out keeps. */
    bool is_notebook = globals && py.PyDict_GetItemString(globals, "_oh");
    for (ssize_t at = 0; globals && py.PyDict_Next(globals, &at, &key, &value) &&
                         !deadline_has_passed(&walk->to_expand);) {
        const char *text = py_text(key);
        if (!is_notebook || text[strspn(text, "_")])
            walk_add_start(walk, value,
                           (struct start){.kind = START_GLOBAL, .scope = name, .name = text});
    }
}

/* A function leads to the globals of its module, and so would lead everywhere. */
static void bar_modules(struct walk *walk) {
    py_ref name = NULL;
    py_ref module = NULL;
    for (ssize_t at = 0; py.PyDict_Next(py.PyImport_GetModuleDict(), &at, &name, &module);)
        if (py_globals(module))
            graph_add(&walk->graph, py_globals(module), NO_NODE);
    walk->expanded = walk->claimed = walk->graphs_claimed = walk->graph.count;
}

static void add_modules(struct walk *walk, bool of_user) {
    py_ref name = NULL;
    py_ref module = NULL;
    for (ssize_t at = 0; py.PyDict_Next(py.PyImport_GetModuleDict(), &at, &name, &module);) {
        py_ref globals = py_globals(module);
        const char *file = py_text(globals ? py.PyDict_GetItemString(globals, "__file__") : NULL);
        if (!of_user || (*file && whose_code(file) == CODE_OF_USER))
            add_globals(walk, module, py_text(name));
    }
}

static void add_locals(struct walk *walk, enum whose_code whose) {
    walk->takes_librarys_locals = whose != CODE_OF_USER;
    locals_of_running_frames(whose, add_local, walk);
    walk_expand(walk);
}

/* A few blocks of any pile are in the hands of the expression that is running. */
static bool has_explained(const struct walk *walk, bool explains_all) {
    if (explains_all)
        return !walk->unexplained;
    return walk->unexplained_suspects < (walk->is_for_check ? 1 : PILE_LEAST / 2);
}

/* Follows the rest of the large containers: all, or those whose sample led to a block. Returns
 * whether there was any. */
static bool expand_large(struct walk *walk, bool takes_all) {
    bool has_any = false;
    uint32_t count = walk->large.count;
    walk->takes_samples = false;
    for (struct node *large = walk->large.nodes; large < walk->large.nodes + count; large++) {
        const struct node *node = &walk->graph.nodes[large->parent];
        if (large->is_plain || !node->label || !(takes_all || node->leads_to_block))
            continue;
        large->is_plain = has_any = true;
        expand_node(walk, large->parent);
    }
    walk->takes_samples = !takes_all;
    walk_expand(walk);
    return has_any;
}

/* Returns whether the walk can end here. */
static bool finish_stage(struct walk *walk, bool explains_all) {
    do {
        walk_claim_blocks(walk);
        if (has_explained(walk, explains_all))
            return true;
    } while (expand_large(walk, false));
    if (walk->reads_autograd)
        walk_claim_graphs(walk);
    return has_explained(walk, explains_all);
}

static bool has_reached_all(const struct walk *walk) {
    return !walk->has_gaps && !walk->graph.is_full && !walk->large.is_full &&
           !walk->to_claim.has_passed;
}

static bool has_doubts(const struct walk *walk) {
    for (size_t i = 0; walk->guesses && i < walk->blocks.count; i++)
        if (walk_doubts(walk, &walk->blocks.items[i]))
            return true;
    return false;
}

/* Returns false if it was stopped. */
static bool search(struct walk *walk, bool explains_all, uint64_t start, uint64_t limit_ns) {
    walk->to_claim.ns = start + limit_ns / 100 * CLAIMS_SHARE;
    walk->to_expand.ns = start + limit_ns / 100 * GLOBALS_SHARE;
    bar_modules(walk);
    add_globals(walk, py_module("__main__"), "");
    walk_expand(walk);
    walk->to_expand = (struct deadline){.ns = start + limit_ns / 100 * EXPANSION_SHARE};
    /* What only a library's locals lead to lies within one of its calls. */
    add_locals(walk, CODE_OF_USER);
    add_locals(walk, CODE_OF_GPULEAK);
    add_modules(walk, true);
    walk_expand(walk);
    add_locals(walk, CODE_OF_LIBRARY);
    enter_optimizers(walk);
    if (walk->is_in_optimizer)
        add_locals(walk, CODE_OF_ANYONE);
    if (walk->is_for_peak)
        walk_name_layers(walk);
    if (finish_stage(walk, explains_all) || walk->is_for_peak)
        return true;
    walk->takes_samples = false;
    walk_newest_garbage(walk);
    walk->takes_samples = true;
    if (finish_stage(walk, explains_all) && !has_doubts(walk))
        return true;
    /* Any library's logger leads to the user's handlers, and would give them its name. */
    add_globals(walk, py_module("logging"), "logging");
    walk_expand(walk);
    add_modules(walk, false);
    walk_expand(walk);
    if (finish_stage(walk, false) && !has_doubts(walk))
        return true;
    if (expand_large(walk, true) && finish_stage(walk, false) && !has_doubts(walk))
        return true;
    if (!has_reached_all(walk)) {
        for (size_t i = 0; i < walk->blocks.count; i++)
            if (walk_doubts(walk, &walk->blocks.items[i]))
                walk->blocks.items[i].holder = 0;
        return false;
    }
    if (has_explained(walk, false))
        return true;
    walk->takes_samples = false;
    walk_orphans(walk);
    return finish_stage(walk, false) || has_reached_all(walk);
}

/* A framework's pool always has a few blocks that no object stands for. */
static bool has_left_one_to_guess(const struct walk *walk, bool explains_all) {
    for (size_t i = 0; explains_all && i < walk->blocks.count; i++)
        if (!walk->blocks.items[i].holder && !walk->blocks.items[i].is_pooled)
            return true;
    return walk->unexplained_suspects >= PILE_LEAST / 2;
}

/* A guess costs more than a known class, so there is none until a walk has left a pile unexplained.
 */
static bool needs_guesses;

static bool has_pooled_block(struct live_blocks blocks) {
    for (size_t i = 0; i < blocks.count; i++)
        if (blocks.items[i].is_pooled)
            return true;
    return false;
}

static bool walk_once(struct live_blocks blocks, bool explains_all, uint64_t since_serial,
                      uint64_t start, uint64_t limit_ns) {
    struct walk walk = {.blocks = blocks,
                        .is_for_peak = blocks.is_for_peak,
                        .is_for_check = since_serial,
                        .guesses =
                            needs_guesses || (blocks.is_for_peak && !has_pooled_block(blocks)),
                        .takes_samples = true};
    walk.unexplained = walk.blocks.count;
    for (size_t i = 0; i < walk.blocks.count; i++)
        walk.unexplained_suspects += walk.blocks.items[i].is_suspect;
    bool is_complete = !walk.blocks.is_partial;
    int paused = collector_pause();
    if ((!is_complete || !has_explained(&walk, explains_all)) && labels_open(&walk.labels)) {
        py_ref guard = autograd_begin(&walk.reads_autograd);
        walk.opaque = (struct opaque_search){
            walk.blocks, walk.guesses ? open("/proc/self/mem", O_RDONLY | O_CLOEXEC) : -1};
        types_forget();
        code_names_add_running();
        is_complete &= search(&walk, explains_all, start, limit_ns);
        autograd_end(guard);
        if (walk.opaque.memory >= 0)
            close(walk.opaque.memory);
        enum walk_end end = since_serial ? WALK_EXHAUSTIVE : WALK_SATISFIED;
        holders_store(walk.blocks, is_complete ? end : WALK_STOPPED, labels_describe, &walk.labels);
        needs_guesses |= !walk.is_for_peak && has_left_one_to_guess(&walk, explains_all);
    }
    graph_free(&walk.autograd_nodes);
    graph_free(&walk.large);
    graph_free(&walk.graph);
    collector_resume(paused);
    labels_free(&walk.labels);
    pages_free(walk.starts, walk.start_capacity * sizeof *walk.starts);
    holders_free_blocks(walk.blocks);
    return is_complete;
}

static bool list_and_walk(bool explains_all, uint64_t since_serial, uint64_t limit_ns) {
    uint64_t start = clock_exact();
    return walk_once(holders_list_blocks(LANGUAGE_PYTHON, since_serial, limit_ns), explains_all,
                     since_serial, start, limit_ns);
}

bool walk_python(bool explains_all, uint64_t since_serial, uint64_t limit_ns) {
    uint64_t start = clock_exact();
    bool has_guessed = needs_guesses;
    bool is_complete = list_and_walk(explains_all, since_serial, limit_ns);
    uint64_t spent = clock_exact() - start;
    if (needs_guesses && !has_guessed && spent < limit_ns / 2)
        return list_and_walk(explains_all, since_serial, limit_ns - spent);
    return is_complete;
}

void walk_python_for_peak(uint64_t limit_ns) {
    uint64_t start = clock_exact();
    walk_once(holders_list_blocks_for_peak(LANGUAGE_PYTHON, limit_ns), true, 0, start, limit_ns);
}
