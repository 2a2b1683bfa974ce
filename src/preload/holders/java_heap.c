#include "preload/holders/java_heap.h"

#include "preload/base/arena.h"

/* The JVM reports every element of an array that is entered, so a long one gets no sample. */
enum { SAMPLE = 2048, LONG_ARRAY = 1 << 16, FIRST_ROOM = 1 << 14, MOST_ITEMS = 1 << 24 };

/* Makes room for one more item at `count`. Returns the array, or NULL. */
static void *with_room(void *items, uint32_t count, uint32_t *room, size_t size) {
    if (count < *room)
        return items;
    uint32_t wanted = *room ? 4 * *room : FIRST_ROOM;
    items = wanted <= MOST_ITEMS ? pages_resize(items, *room * size, wanted * size) : NULL;
    *room = items ? wanted : *room;
    return items;
}

/* Returns 0 if there is no room. */
static uint32_t add_node(struct java_heap *heap, uint32_t class, uint32_t container) {
    struct java_node *nodes =
        with_room(heap->nodes, heap->node_count, &heap->node_room, sizeof *nodes);
    heap->is_stopped |= !nodes;
    if (!nodes)
        return 0;
    heap->nodes = nodes;
    nodes[heap->node_count] =
        (struct java_node){.class = class, .container = container ? container : heap->node_count};
    return heap->node_count++;
}

static void add_edge(struct java_heap *heap, struct java_edge edge) {
    struct java_edge *edges =
        with_room(heap->edges, heap->edge_count, &heap->edge_room, sizeof *edges);
    heap->is_stopped |= !edges;
    if (!edges)
        return;
    heap->edges = edges;
    edge.next = heap->nodes[edge.from].first_edge;
    heap->nodes[edge.from].first_edge = heap->edge_count;
    edges[heap->edge_count++] = edge;
}

static void add_root(struct java_heap *heap, struct java_root root) {
    struct java_root *roots =
        with_room(heap->roots, heap->root_count, &heap->root_room, sizeof *roots);
    heap->is_stopped |= !roots;
    if (!roots)
        return;
    heap->roots = roots;
    roots[heap->root_count++] = root;
}

static int32_t go_on(struct java_heap *heap, int32_t answer) {
    heap->is_stopped |= deadline_has_passed(&heap->deadline);
    return heap->is_stopped ? JAVA_VISIT_ABORT : answer;
}

static uint32_t node_of(struct java_heap *heap, int64_t *tag, uint32_t class, uint32_t container) {
    if (!*tag)
        *tag = add_node(heap, class, container);
    return (uint32_t)*tag;
}

static void follow_root(struct java_heap *heap, int32_t kind, const union java_reference *info,
                        uint32_t node) {
    if (kind == JAVA_FROM_STACK)
        add_root(heap, (struct java_root){FROM_FRAME, node, info->local.slot, info->local.method});
    else if (kind == JAVA_FROM_THREAD)
        add_root(heap, (struct java_root){.sort = FROM_THREAD, .node = node});
    else if (kind == JAVA_FROM_JNI_GLOBAL)
        add_root(heap, (struct java_root){.sort = FROM_JNI, .node = node});
}

/* Returns whether to go on into it. A ThreadLocal's value counts as the ThreadLocal's, though it is
 * the thread that has it. */
static bool follow_referent(struct java_heap *heap, uint32_t from, uint32_t class, int64_t *tag) {
    enum class_sort sort = java_sort_of(heap, from);
    if (sort == CLASS_THREAD_LOCAL_ENTRY)
        add_edge(heap, (struct java_edge){.from = node_of(heap, tag, class, 0), .to = from});
    if (sort == CLASS_FINALIZER)
        add_root(heap,
                 (struct java_root){.sort = FROM_CLEANER, .node = node_of(heap, tag, class, 0)});
    return sort == CLASS_FINALIZER;
}

/* The container that an object of this class becomes a part of; or 0. */
static uint32_t container_for(const struct java_heap *heap, uint32_t from, uint32_t class) {
    const struct java_node *node = &heap->nodes[from];
    return java_sort_of(heap, from) == CLASS_CONTAINER || node->class == class ? node->container
                                                                               : 0;
}

static bool is_beyond_sample(struct java_heap *heap, uint32_t container) {
    struct java_node *node = &heap->nodes[container];
    if (heap->takes_all || node->is_wanted || ++node->followed <= SAMPLE)
        return false;
    return heap->is_sampled = node->is_cut = true;
}

/* A thread, a thread's values and a cleaner's actions are starts of their own. */
static void connect_nodes(struct java_heap *heap, struct java_edge edge) {
    enum class_sort from = java_sort_of(heap, edge.from);
    enum class_sort to = java_sort_of(heap, edge.to);
    bool is_action = from == CLASS_CLEANER && (to == CLASS_OF_USER || to == CLASS_LAMBDA);
    if (to == CLASS_THREAD_LOCAL_ENTRY || is_action)
        add_root(heap, (struct java_root){.sort = is_action ? FROM_CLEANER : FROM_THREAD_LOCAL,
                                          .node = edge.to});
    if (to != CLASS_THREAD && to != CLASS_THREAD_LOCAL_ENTRY && from != CLASS_FINALIZER &&
        (from != CLASS_CLEANER || is_action))
        add_edge(heap, edge);
}

/* Returns whether to go on into it. */
static bool follow(struct java_heap *heap, int32_t kind, struct java_edge edge, uint32_t class,
                   int64_t *tag) {
    const struct java_class *classes = heap->classes.items;
    uint32_t from_class = kind == JAVA_BY_STATIC_FIELD ? edge.from : heap->nodes[edge.from].class;
    if (from_class >= heap->classes.count || classes[from_class].sort == CLASS_OF_BINDING)
        return false;
    if (kind == JAVA_BY_FIELD && edge.field == classes[from_class].referent)
        return follow_referent(heap, edge.from, class, tag);
    uint32_t container = container_for(heap, edge.from, class);
    /* The values of a map's sampled entries are part of the sample. */
    bool counts =
        kind == JAVA_BY_ELEMENT || classes[class].sort == CLASS_CONTAINER || class == from_class;
    if (container && counts && !*tag && is_beyond_sample(heap, container))
        return false;
    edge.to = node_of(heap, tag, class, container);
    connect_nodes(heap, edge);
    return true;
}

/* NOLINTBEGIN(readability-non-const-parameter): JVMTI gives the types. */
static int32_t on_reference(int32_t kind, const union java_reference *info, int64_t class,
                            int64_t from_class, int64_t size, int64_t *tag, int64_t *from_tag,
                            int32_t length, void *context) {
    (void)from_class, (void)size;
    struct java_heap *heap = context;
    class = class < heap->classes.count ? class : 0;
    bool is_class = *tag && *tag < heap->classes.count;
    bool is_member =
        kind == JAVA_BY_FIELD || kind == JAVA_BY_ELEMENT || kind == JAVA_BY_STATIC_FIELD;
    bool enters = is_class;
    if (is_class || heap->classes.items[class].sort == CLASS_LEAF) {
        /* A class is a start of its own. */
    } else if (length > LONG_ARRAY && !heap->takes_all) {
        heap->is_sampled = true;
    } else if (!from_tag) {
        follow_root(heap, kind, info, node_of(heap, tag, (uint32_t) class, 0));
        enters = true;
    } else if (is_member && *from_tag) {
        struct java_edge edge = {.from = (uint32_t)*from_tag, .field = info->index};
        enters = follow(heap, kind, edge, (uint32_t) class, tag);
    }
    return go_on(heap, enters ? JAVA_VISIT_OBJECTS : 0);
}

static void note_number(struct java_heap *heap, int64_t tag, int32_t field, uint64_t number) {
    const struct live_block *block = number ? holders_find_block(heap->blocks, number) : NULL;
    if (tag && block && block->start == number)
        add_edge(heap, (struct java_edge){.from = (uint32_t)tag,
                                          .to = (uint32_t)(block - heap->blocks.items),
                                          .field = field,
                                          .is_to_block = true});
}

static int32_t on_field(int32_t kind, const union java_reference *info, int64_t class, int64_t *tag,
                        uint64_t value, int32_t type, void *heap) {
    (void)kind, (void)class;
    if (type == JAVA_LONG)
        note_number(heap, *tag, info->index, value);
    return go_on(heap, JAVA_VISIT_OBJECTS);
}

static int32_t on_array(int64_t class, int64_t size, int64_t *tag, int32_t count, int32_t type,
                        const void *items, void *context) {
    (void)class, (void)size;
    struct java_heap *heap = context;
    for (int32_t i = 0; type == JAVA_LONG && *tag && i < count && go_on(heap, 0) == 0; i++) {
        uint64_t number = ((const uint64_t *)items)[i];
        if (number && is_beyond_sample(heap, heap->nodes[*tag].container))
            break;
        note_number(heap, *tag, 0, number);
    }
    return go_on(heap, JAVA_VISIT_OBJECTS);
}
/* NOLINTEND(readability-non-const-parameter) */

void java_heap_copy(struct java_heap *heap) {
    static const struct java_heap_callbacks callbacks = {
        .on_reference = on_reference, .on_field = on_field, .on_array = on_array};
    while (heap->node_count < heap->classes.count && !heap->is_stopped)
        add_node(heap, 0, 0);
    for (struct java_node *node = heap->nodes; node < heap->nodes + heap->node_count; node++)
        *node = (struct java_node){
            .class = node->class, .container = node->container, .is_wanted = node->is_wanted};
    heap->edge_count = 1;
    heap->root_count = 0;
    heap->is_sampled = false;
    if (!heap->is_stopped &&
        JAVA_CALL(heap->classes.jvmti, JVMTI_FOLLOW_REFERENCES, 0, NULL, NULL, &callbacks, heap))
        heap->is_stopped = true;
}

void java_heap_free(struct java_heap *heap) {
    pages_free(heap->nodes, heap->node_room * sizeof *heap->nodes);
    pages_free(heap->edges, heap->edge_room * sizeof *heap->edges);
    pages_free(heap->roots, heap->root_room * sizeof *heap->roots);
}
