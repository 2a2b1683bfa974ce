/* The objects that no name leads to. One with more references than the others among them account
 * for is held from outside Python. What is left after those is garbage. */
#include "preload/holders/collector.h"
#include "preload/holders/types.h"
#include "preload/holders/walk_state.h"

#include <stdio.h>
#include <string.h>

/* These bound the search for one object's cycle, however large the containers that it refers to. */
enum { LONGEST_SEARCH = 48, MOST_CHILDREN = 128 };

enum { FEWEST_OF_A_KIND = 3, NEWEST_OBJECTS = 1 << 15 };

/* Here a node's `parent` counts the references to it from other orphans. It `is_plain` if it is
 * known to be alive. */
struct orphans {
    struct graph graph;
    struct walk *walk;
    uint32_t alive;
};

static void count_reference(struct graph *graph, py_ref object) {
    uint32_t index = object ? graph_find(graph, object) : NO_NODE;
    if (index != NO_NODE)
        graph->nodes[index].parent++;
}

static int count_child(py_ref child, void *context) {
    struct orphans *orphans = context;
    count_reference(&orphans->graph, child);
    return deadline_has_passed(&orphans->walk->to_expand);
}

struct search {
    const struct walk *walk;
    struct {
        py_ref object;
        size_t parent;
    } steps[LONGEST_SEARCH];
    size_t count, at, children;
    bool is_back;
};

static int step_to(py_ref child, void *context) {
    struct search *search = context;
    search->is_back = child == search->steps[0].object;
    if (search->is_back || ++search->children > MOST_CHILDREN)
        return 1;
    /* What is no garbage leads to none. */
    if (!child || search->count == LONGEST_SEARCH || py_is_type(child) || !py_is_container(child) ||
        graph_find(&search->walk->graph, child) < search->walk->first_garbage)
        return 0;
    enum role role = type_known_as(child->type)->role;
    if (role == ROLE_MODULE || role >= ROLE_ARRAY)
        return 0;
    for (size_t i = 0; i < search->count; i++)
        if (search->steps[i].object == child)
            return 0;
    search->steps[search->count].object = child;
    search->steps[search->count++].parent = search->at;
    return 0;
}

/* If it finds a short way back to the object, `at` is the last step of that. */
static bool find_cycle(const struct walk *walk, struct search *search, py_ref object) {
    search->walk = walk;
    search->steps[0].object = object;
    search->count = 1;
    search->is_back = false;
    for (search->at = 0; search->at < search->count; search->at++) {
        py_ref step = search->steps[search->at].object;
        search->children = 0;
        step->type->traverse(step, step_to, search);
        if (search->is_back)
            return true;
    }
    return false;
}

void describe_cycle(const struct walk *walk, py_ref object, char *text, size_t size) {
    struct search search;
    if (!py_is_container(object) || !find_cycle(walk, &search, object))
        return;
    py_ref first = object;
    py_ref second = object;
    for (size_t at = search.at; at; at = search.steps[at].parent) {
        second = first;
        first = search.steps[at].object;
    }
    struct label label = label_of_orphan(object, CAUSE_GARBAGE);
    label_follow(&label, object, first);
    if (label.has_attributes)
        label_follow(&label, first, second);
    snprintf(text, size, "%.*s", (int)size - 1, label.path);
}

static bool is_unreached(const struct walk *walk, py_ref object) {
    return graph_find(&walk->graph, object) == NO_NODE;
}

/* Garbage is named after an instance that is part of its cycle, where there is one. */
static void walk_garbage(struct walk *walk, const struct graph *orphans) {
    for (int pass = 0; pass < 2; pass++)
        for (uint32_t i = 0; i < orphans->count && !deadline_has_passed(&walk->to_expand); i++) {
            struct search search;
            py_ref object = orphans->nodes[i].object;
            bool is_instance = py_is(object, PY_HEAP_TYPE) && !py_is_type(object);
            if (orphans->nodes[i].is_plain || !is_unreached(walk, object) ||
                (pass == 0 && !is_instance) || !find_cycle(walk, &search, object))
                continue;
            walk_add_start(walk, object, (struct start){.kind = START_GARBAGE});
            walk_expand(walk);
        }
}

/* Classes are of a kind if they have one name, and functions if they have one code. The result is
 * only an address to compare. */
static py_ref kind_of(py_ref object) {
    if (py_is_type(object))
        return (py_ref)((struct py_type *)object)->name;
    return type_known_as(object->type)->role == ROLE_FUNCTION ? py.PyFunction_GetCode(object)
                                                              : &object->type->head;
}

/* Whatever a function leaves in a cycle is garbage once it returns. That piles up only where there
 * are several of a kind. */
static void excuse_lone_garbage(struct walk *walk) {
    struct graph types = {0};
    for (int pass = 0; pass < 2; pass++)
        for (struct start *start = walk->starts; start < walk->starts + walk->start_count;
             start++) {
            if (start->kind != START_GARBAGE || start->node < walk->first_garbage)
                continue;
            py_ref type = kind_of(walk->graph.nodes[start->node].object);
            graph_add(&types, type, 0);
            uint32_t index = graph_find(&types, type);
            if (pass == 0)
                count_reference(&types, type);
            else if (index == NO_NODE || types.nodes[index].parent < FEWEST_OF_A_KIND)
                start->kind = START_LONE_GARBAGE;
        }
    graph_free(&types);
}

static void add_orphan(py_ref object, void *context) {
    struct orphans *orphans = context;
    if (is_unreached(orphans->walk, object) && py_is_container(object) &&
        type_known_as(object->type)->role != ROLE_MODULE)
        graph_add(&orphans->graph, object, 0);
}

static void count_references(struct orphans *orphans) {
    const struct graph *graph = &orphans->graph;
    for (uint32_t i = 0; i < graph->count && !deadline_has_passed(&orphans->walk->to_expand); i++)
        graph->nodes[i].object->type->traverse(graph->nodes[i].object, count_child, orphans);
}

static bool is_held_from_outside(const struct node *orphan) {
    return orphan->object->references != orphan->parent;
}

/* Each step is sound only if the one before it was finished. */
static void finish_with_garbage(struct walk *walk, struct graph *orphans) {
    walk->first_garbage = walk->graph.count;
    if (!orphans->is_full && !walk->graph.is_full)
        walk_garbage(walk, orphans);
    walk->has_gaps |= orphans->is_full || walk->to_expand.has_passed;
    excuse_lone_garbage(walk);
    graph_free(orphans);
}

void walk_orphans(struct walk *walk) {
    struct orphans orphans = {.walk = walk};
    struct graph *graph = &orphans.graph;
    struct deadline *deadline = &walk->to_expand;
    collector_visit(add_orphan, &orphans, deadline);
    count_references(&orphans);
    for (uint32_t i = 0; i < graph->count && !graph->is_full && !deadline_has_passed(deadline); i++)
        if (is_held_from_outside(&graph->nodes[i]))
            walk_add_start(walk, graph->nodes[i].object, (struct start){.kind = START_NATIVE});
    walk_expand(walk);
    finish_with_garbage(walk, graph);
}

/* The living wait in a stack, which is linked by their `parent`. */
static int mark_alive(py_ref object, void *context) {
    struct orphans *orphans = context;
    uint32_t index = object ? graph_find(&orphans->graph, object) : NO_NODE;
    if (index != NO_NODE && !orphans->graph.nodes[index].is_plain) {
        orphans->graph.nodes[index].is_plain = true;
        orphans->graph.nodes[index].parent = orphans->alive;
        orphans->alive = index;
    }
    return deadline_has_passed(&orphans->walk->to_expand);
}

void walk_newest_garbage(struct walk *walk) {
    struct orphans orphans = {.walk = walk, .alive = NO_NODE};
    struct graph *graph = &orphans.graph;
    collector_visit_newest(add_orphan, &orphans, NEWEST_OBJECTS);
    count_references(&orphans);
    for (uint32_t i = 0; i < graph->count; i++)
        if (is_held_from_outside(&graph->nodes[i]))
            mark_alive(graph->nodes[i].object, &orphans);
    while (orphans.alive != NO_NODE) {
        py_ref object = graph->nodes[orphans.alive].object;
        orphans.alive = graph->nodes[orphans.alive].parent;
        object->type->traverse(object, mark_alive, &orphans);
    }
    walk->newest = graph;
    finish_with_garbage(walk, graph);
    walk->newest = NULL;
}

bool walk_may_enter(const struct walk *walk, py_ref object) {
    uint32_t index = walk->newest ? graph_find(walk->newest, object) : NO_NODE;
    return !walk->newest ||
           (index == NO_NODE ? object->references == 1 : !walk->newest->nodes[index].is_plain);
}
