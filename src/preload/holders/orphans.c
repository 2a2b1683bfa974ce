/* The objects that no name leads to. One with more references than the others among them account
 * for is held from outside Python. What is left after those is garbage. */
#include "preload/holders/types.h"
#include "preload/holders/walk_state.h"

#include <stdio.h>
#include <string.h>

enum { LONGEST_SEARCH = 48, FEWEST_OF_A_KIND = 3 };

/* Here a node's `parent` counts the references to it from other orphans. */
static int count_reference(py_ref child, void *context) {
    struct graph *orphans = context;
    uint32_t index = child ? graph_find(orphans, child) : NO_NODE;
    if (index != NO_NODE)
        orphans->nodes[index].parent++;
    return 0;
}

struct search {
    struct {
        py_ref object;
        size_t parent;
    } steps[LONGEST_SEARCH];
    size_t count, at;
    bool is_back;
};

static int step_to(py_ref child, void *context) {
    struct search *search = context;
    search->is_back = child == search->steps[0].object;
    if (search->is_back || !child || py_is_type(child) || !py_is_container(child) ||
        search->count == LONGEST_SEARCH)
        return search->is_back;
    enum role role = type_known_as(child->type)->role;
    /* A function's globals would crowd everything else out. */
    if (role == ROLE_MODULE || role >= ROLE_ARRAY ||
        (py_is(child, PY_DICT) && py.PyDict_GetItemString(child, "__spec__")))
        return 0;
    for (size_t i = 0; i < search->count; i++)
        if (search->steps[i].object == child)
            return 0;
    search->steps[search->count].object = child;
    search->steps[search->count++].parent = search->at;
    return 0;
}

/* If it finds a short way back to the object, `at` is the last step of that. */
static bool find_cycle(struct search *search, py_ref object) {
    search->steps[0].object = object;
    search->count = 1;
    search->is_back = false;
    for (search->at = 0; search->at < search->count; search->at++) {
        py_ref step = search->steps[search->at].object;
        step->type->traverse(step, step_to, search);
        if (search->is_back)
            return true;
    }
    return false;
}

void describe_cycle(py_ref object, char *text, size_t size) {
    struct search search;
    if (!py_is_container(object) || !find_cycle(&search, object))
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
        for (uint32_t i = 0; i < orphans->count; i++) {
            struct search search;
            py_ref object = orphans->nodes[i].object;
            bool is_instance = py_is(object, PY_HEAP_TYPE) && !py_is_type(object);
            if (!is_unreached(walk, object) || (pass == 0 && !is_instance) ||
                !find_cycle(&search, object))
                continue;
            walk_add_root(walk, object, (struct root){.kind = ROOT_GARBAGE});
            walk_expand(walk);
        }
}

/* Whatever a function leaves in a cycle is garbage once it returns. That piles up only where there
 * are several of a kind. */
static void excuse_lone_garbage(struct walk *walk) {
    struct graph types = {0};
    for (int pass = 0; pass < 2; pass++)
        for (struct root *root = walk->roots; root < walk->roots + walk->root_count; root++) {
            if (root->kind != ROOT_GARBAGE)
                continue;
            py_ref type = &walk->graph.nodes[root->node].object->type->head;
            graph_add(&types, type, 0);
            uint32_t index = graph_find(&types, type);
            if (pass == 0)
                count_reference(type, &types);
            else if (index == NO_NODE || types.nodes[index].parent < FEWEST_OF_A_KIND)
                root->kind = ROOT_LONE_GARBAGE;
        }
    graph_free(&types);
}

void walk_orphans(struct walk *walk, py_ref all_objects) {
    struct graph orphans = {0};
    for (ssize_t i = 0; i < py.PyList_Size(all_objects); i++) {
        py_ref object = py.PyList_GetItem(all_objects, i);
        if (is_unreached(walk, object) && py_is_container(object) &&
            type_known_as(object->type)->role != ROLE_MODULE)
            graph_add(&orphans, object, 1); /* the list's own reference */
    }
    for (uint32_t i = 0; i < orphans.count; i++)
        orphans.nodes[i].object->type->traverse(orphans.nodes[i].object, count_reference, &orphans);
    for (uint32_t i = 0; i < orphans.count && !orphans.is_full; i++)
        if (orphans.nodes[i].object->references != orphans.nodes[i].parent)
            walk_add_root(walk, orphans.nodes[i].object, (struct root){.kind = ROOT_NATIVE});
    walk_expand(walk);
    walk->graph.is_full |= orphans.is_full;
    if (!walk->graph.is_full)
        walk_garbage(walk, &orphans);
    excuse_lone_garbage(walk);
    graph_free(&orphans);
}
