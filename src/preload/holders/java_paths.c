/* Finds the shortest paths in the copy of the heap: from the user's statics, then from the user's
 * locals, the outermost frame first, and then from the rest. */
#include "preload/base/arena.h"
#include "preload/holders/java_heap.h"

#include <stdio.h>
#include <string.h>

struct search {
    struct java_heap *heap;
    uint32_t *queue, *trail; /* each has room for all the nodes */
    uint32_t queued, expanded;
    bool wants_more;
};

static void add_item(struct label *label) {
    if (!path_ends_with(label->path, STEP_ITEM, ""))
        label->is_closed = !path_add(label->path, sizeof label->path, STEP_ITEM, "");
    label->cause = label->cause == CAUSE_VARIABLE ? CAUSE_CONTAINER : label->cause;
}

/* A tree's path, such as .children[*].children[*], is folded back to where the field first came. */
static void add_member(struct label *label, const char *name) {
    static const char captured[] = "val$";
    name += strncmp(name, captured, strlen(captured)) == 0 ? strlen(captured) : 0;
    size_t length = strlen(name);
    for (char *at = label->path; (at = strchr(at, 1 + STEP_MEMBER)); at++)
        if (strncmp(at + 1, name, length) == 0 && at[1 + length] == 1 + STEP_ITEM) {
            label_cut(label, (size_t)(at - label->path) + 1 + length);
            return;
        }
    if (length)
        label->is_closed = !path_add(label->path, sizeof label->path, STEP_MEMBER, name);
}

static void follow_edge(struct java_heap *heap, struct label *label, const struct java_edge *edge) {
    uint32_t class = heap->nodes[edge->from].class;
    enum class_sort sort = java_sort_of(heap, edge->from);
    bool is_link = !edge->is_to_block && heap->nodes[edge->to].class == class;
    if (label->is_closed)
        return;
    if (edge->from < heap->classes.count)
        add_member(label, java_field_name(&heap->classes, edge->from, edge->field));
    else if (!edge->is_to_block && java_sort_of(heap, edge->to) == CLASS_THREAD_LOCAL_ENTRY)
        path_add(label->path, sizeof label->path, STEP_OBJECT, "ThreadLocal");
    else if (sort == CLASS_CONTAINER || (sort == CLASS_OF_USER && is_link))
        add_item(label);
    else if (sort == CLASS_OF_USER)
        add_member(label, java_field_name(&heap->classes, class, edge->field));
    else if (sort == CLASS_LAMBDA && heap->nodes[edge->from].way_in &&
             !path_ends_with(label->path, STEP_OBJECT, "lambda"))
        path_add(label->path, sizeof label->path, STEP_OBJECT, "lambda");
}

/* Names a node and all that leads to it, from the nearest that has a name. */
static struct label label_at(struct search *search, uint32_t last) {
    struct java_heap *heap = search->heap;
    uint32_t count = 0;
    uint32_t at = last;
    for (; !heap->nodes[at].label; at = heap->edges[heap->nodes[at].way_in].from)
        search->trail[count++] = at;
    struct label label = *labels_at(&heap->labels, heap->nodes[at].label);
    while (count--) {
        struct java_node *node = &heap->nodes[search->trail[count]];
        follow_edge(heap, &label, &heap->edges[node->way_in]);
        node->label = labels_number(&heap->labels, &label);
        struct java_node *container = &heap->nodes[node->container];
        search->wants_more |= container->is_cut;
        container->is_wanted |= container->is_cut;
    }
    return label;
}

static void claim(struct search *search, const struct java_edge *edge) {
    struct java_heap *heap = search->heap;
    struct label label = label_at(search, edge->from);
    follow_edge(heap, &label, edge);
    label.is_bare_handle = true;
    if (!label.is_void)
        heap->blocks.items[edge->to].holder = labels_number(&heap->labels, &label);
}

static void expand(struct search *search) {
    struct java_heap *heap = search->heap;
    while (search->expanded < search->queued)
        for (uint32_t at = heap->nodes[search->queue[search->expanded++]].first_edge; at;
             at = heap->edges[at].next) {
            const struct java_edge *edge = &heap->edges[at];
            if (edge->is_to_block && !heap->blocks.items[edge->to].holder) {
                claim(search, edge);
            } else if (!edge->is_to_block && !heap->nodes[edge->to].is_reached) {
                heap->nodes[edge->to].is_reached = true;
                heap->nodes[edge->to].way_in = at;
                search->queue[search->queued++] = edge->to;
            }
        }
}

static bool may_start(const struct java_heap *heap, uint32_t node) {
    return !heap->nodes[node].is_reached && heap->nodes[node].first_edge;
}

static void start(struct search *search, uint32_t node, const struct label *label) {
    search->heap->nodes[node].is_reached = true;
    search->heap->nodes[node].label = labels_number(&search->heap->labels, label);
    search->queue[search->queued++] = node;
}

static struct label label_by_class(struct java_heap *heap, uint32_t class, enum root root,
                                   enum cause cause) {
    char name[JAVA_NAME_BYTES];
    java_class_name(&heap->classes, class, name);
    return label_start(root, name, cause);
}

static void start_at_statics(struct search *search, bool of_users) {
    struct java_heap *heap = search->heap;
    for (uint32_t class = 1; class < heap->classes.count; class ++) {
        enum class_sort sort = heap->classes.items[class].sort;
        if (may_start(heap, class) && sort != CLASS_OF_BINDING &&
            (sort == CLASS_OF_USER) == of_users) {
            struct label label = label_by_class(heap, class, ROOT_CLASS, CAUSE_VARIABLE);
            start(search, class, &label);
        }
    }
    expand(search);
}

/* The JVM tells a local's name only to an agent that was there from its start. */
static void start_at_locals(struct search *search, bool of_users) {
    struct java_heap *heap = search->heap;
    struct java_method method = {0};
    void *last = NULL;
    for (uint32_t i = heap->root_count; i-- > 0;) {
        const struct java_root *root = &heap->roots[i];
        if (root->sort != FROM_FRAME || !may_start(heap, root->node))
            continue;
        if (root->method != last) {
            expand(search);
            method = java_method_of(&heap->classes, last = root->method);
        }
        if (!may_start(heap, root->node) ||
            (method.is_users && root->slot < method.local_count) != of_users)
            continue;
        struct label label = !root->slot && !method.is_static && of_users
                                 ? label_start(ROOT_RECEIVER, "this", CAUSE_VARIABLE)
                                 : label_by_class(heap, heap->nodes[root->node].class,
                                                  ROOT_UNNAMED_LOCAL, CAUSE_VARIABLE);
        snprintf(label.detail, sizeof label.detail, "%s", method.name);
        start(search, root->node, &label);
    }
    expand(search);
}

static void start_at(struct search *search, enum java_root_sort sort, enum root type,
                     enum cause cause) {
    struct java_heap *heap = search->heap;
    for (const struct java_root *root = heap->roots; root < heap->roots + heap->root_count; root++)
        if (root->sort == sort && may_start(heap, root->node)) {
            uint32_t named = root->node;
            const struct java_edge *edge = &heap->edges[heap->nodes[named].first_edge];
            /* An entry's value is the last of its fields. */
            if (sort == FROM_THREAD_LOCAL && !edge->is_to_block)
                named = edge->to;
            struct label label = label_by_class(heap, heap->nodes[named].class, type, cause);
            start(search, root->node, &label);
        }
    expand(search);
}

bool java_claim_blocks(struct java_heap *heap) {
    size_t bytes = 2 * (size_t)heap->node_count * sizeof(uint32_t);
    struct search search = {.heap = heap, .queue = pages_resize(NULL, 0, bytes)};
    heap->is_stopped |= !search.queue;
    if (!search.queue)
        return false;
    search.trail = search.queue + heap->node_count;
    start_at_statics(&search, true);
    start_at_locals(&search, true);
    start_at(&search, FROM_THREAD_LOCAL, ROOT_THREAD_LOCAL, CAUSE_VARIABLE);
    start_at_locals(&search, false);
    start_at(&search, FROM_THREAD, ROOT_UNNAMED_LOCAL, CAUSE_VARIABLE);
    start_at_statics(&search, false);
    start_at(&search, FROM_JNI, ROOT_NATIVE, CAUSE_NATIVE);
    if (!heap->is_sampled && !heap->is_stopped)
        start_at(&search, FROM_CLEANER, ROOT_CYCLE, CAUSE_GARBAGE);
    pages_free(search.queue, bytes);
    return search.wants_more;
}
