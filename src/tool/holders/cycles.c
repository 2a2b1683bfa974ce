#include "tool/holders/cycles.h"

#include "tool/base/clock.h"
#include "tool/base/memory.h"
#include "tool/holders/heap.h"
#include "tool/model/names.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { MOST_SCANNED_BYTES = 128 << 20, SCAN_BYTES = 1 << 16, MOST_NODES = 1 << 14, MOST_LINKS = 8 };

/* A control block, with what it owns. Its hits and its edges end where the next node's begin. */
struct node {
    uint64_t address;
    size_t first_hit, first_edge;
    struct type *type;
    int64_t outside_count; /* of references that no node accounts for */
    size_t edge_in;        /* one from another node that is garbage */
    bool is_alive;
};

struct edge {
    size_t from, to;
    struct path *path;
};

struct graph {
    struct walk walk; /* first, for on_shared */
    struct key_index numbers;
    struct node *nodes;
    struct edge *edges;
    size_t edge_count, current;
};

/* The control blocks of the garbage that was found last. There may be no time to come by them
 * again.
 */
static struct {
    uint64_t addresses[MOST_NODES];
    size_t count;
} earlier;

static size_t add_node(struct graph *graph, uint64_t address) {
    size_t number = 0;
    if (key_index_add_new(&graph->numbers, key_with_number(0, address), &number)) {
        graph->nodes = memory_grow(graph->nodes, number, sizeof *graph->nodes);
        graph->nodes[number] = (struct node){.address = address};
    }
    return number;
}

static void on_shared(struct walk *walk, uint64_t control, struct path *path) {
    struct graph *graph = (struct graph *)walk;
    if (!control)
        return;
    graph->edges = memory_grow(graph->edges, graph->edge_count, sizeof *graph->edges);
    graph->edges[graph->edge_count++] =
        (struct edge){graph->current, add_node(graph, control), path};
}

static int32_t use_count(struct graph *graph, uint64_t control) {
    return (int32_t)target_word(graph->walk.images->target, control + 8);
}

/* The values that a control block may start with. */
static void list_tables(const struct images *images, struct ranges *tables) {
    for (size_t i = 0; i < images->count; i++) {
        const struct image *image = images->loaded[i];
        for (size_t j = 0; image->has_dwarf && j < image->data_count; j++) {
            uint64_t table = image->loaded.bias + image->data[j].address + 16;
            if (matches_any(image->data[j].name, PATTERNS("^_ZTVSt*_Sp_counted_ptr")))
                ranges_add(tables, table, table + 1, 0);
        }
    }
    ranges_sort(tables);
}

static void scan(struct graph *graph, const struct ranges *tables, uint64_t start, size_t size) {
    static uint64_t words[SCAN_BYTES / 8];
    struct target *target = graph->walk.images->target;
    uint64_t lowest = tables->items[0].start;
    uint64_t span = tables->items[tables->count - 1].start - lowest;
    if (!target_read_once(target, start, words, size))
        return;
    for (size_t i = 0; i < size / 8 && graph->numbers.count < MOST_NODES; i += 2)
        if (words[i] - lowest <= span && ranges_find(tables, words[i]) &&
            heap_block_size(target, start + i * 8) && (int32_t)words[i + 1] > 0)
            add_node(graph, start + i * 8);
}

/* A leak makes its heap grow, so the end of each is the place to look. */
static void find_nodes(struct graph *graph) {
    const struct ranges *mappings = &graph->walk.images->target->mappings;
    struct ranges tables = {0};
    list_tables(graph->walk.images, &tables);
    for (size_t i = 0; tables.count && i < earlier.count; i++)
        scan(graph, &tables, earlier.addresses[i], 16);
    size_t left = tables.count ? MOST_SCANNED_BYTES : 0;
    int64_t end = now_ns() + (graph->walk.deadline - now_ns()) / 4;
    for (uint64_t back = 0, before = 0; left && left != before && now_ns() < end;
         back += SCAN_BYTES) {
        before = left;
        for (const struct range *heap = mappings->items; heap < mappings->items + mappings->count;
             heap++) {
            if (heap->value != MAPPING_HEAP || heap->end - heap->start <= back)
                continue;
            size_t size = MIN(MIN(heap->end - heap->start - back, SCAN_BYTES), left);
            scan(graph, &tables, heap->end - back - size, size);
            left -= size;
        }
    }
    ranges_free(&tables);
}

/* Only what it owns counts, so the tasks of later rounds are never run. */
static void read_node(struct graph *graph, size_t number) {
    struct walk *walk = &graph->walk;
    struct node *node = &graph->nodes[number];
    uint64_t address = node->address;
    graph->current = number;
    node->first_hit = walk->hit_count;
    node->first_edge = graph->edge_count;
    node->outside_count = use_count(graph, address);
    node->type = type_of_vtable(walk->images, target_word(walk->images->target, address));
    if (!node->type || node->outside_count <= 0)
        return;
    struct place place = walk_start(walk, (struct path_root){.name = ""});
    place.round = ROUND_OWNED;
    walk_object(walk, node->type, address, place);
    walk_run(walk, ROUND_OWNED);
}

static size_t end_of_edges(const struct graph *graph, size_t number) {
    return number + 1 < graph->numbers.count ? graph->nodes[number + 1].first_edge
                                             : graph->edge_count;
}

static void find_garbage(struct graph *graph) {
    struct node *nodes = graph->nodes;
    size_t *alive = memory_alloc(graph->numbers.count, sizeof *alive);
    size_t alive_count = 0;
    for (size_t i = 0; i < graph->edge_count; i++)
        nodes[graph->edges[i].to].outside_count--;
    for (size_t i = 0; i < graph->numbers.count; i++) {
        nodes[i].is_alive =
            nodes[i].outside_count || !nodes[i].type || use_count(graph, nodes[i].address) <= 0;
        if (nodes[i].is_alive)
            alive[alive_count++] = i;
    }
    for (size_t done = 0; done < alive_count; done++)
        for (size_t i = nodes[alive[done]].first_edge; i < end_of_edges(graph, alive[done]); i++)
            if (!nodes[graph->edges[i].to].is_alive) {
                nodes[graph->edges[i].to].is_alive = true;
                alive[alive_count++] = graph->edges[i].to;
            }
    for (size_t i = graph->edge_count; i-- > 0;)
        nodes[graph->edges[i].to].edge_in = i;
    free(alive);
}

static const char *class_name(const struct node *node) {
    struct type *type = type_argument(node->type, 0);
    return !type ? "" : type->kind == TYPE_POINTER ? type_inner(type)->name : type->name;
}

/* Garbage is kept by garbage alone, so going back from any of it leads into a cycle. */
static struct path *describe(struct graph *graph, size_t number, struct walk *walk) {
    size_t trail[MOST_LINKS];
    size_t count = 0;
    size_t first = 0;
    while (first == count) {
        if (count == MOST_LINKS)
            return NULL;
        trail[count++] = number;
        number = graph->edges[graph->nodes[number].edge_in].from;
        for (first = 0; first < count && trail[first] != number;)
            first++;
    }
    struct native_holder holder = {0};
    for (size_t i = count; i-- > first;)
        path_pack(graph->edges[graph->nodes[trail[i]].edge_in].path, holder.detail,
                  sizeof holder.detail);
    return path_of_root(&walk->paths,
                        (struct path_root){.type = ROOT_CYCLE,
                                           .name = class_name(&graph->nodes[trail[first]]),
                                           .function = holder.detail});
}

void cycles_find(struct walk *walk) {
    struct graph graph = {
        .walk = {walk->images, walk->question, walk->deadline, .on_shared = on_shared}};
    find_nodes(&graph);
    for (size_t i = 0; i < graph.numbers.count && !graph.walk.is_late; i++)
        read_node(&graph, i);
    size_t count = graph.walk.is_late ? 0 : graph.numbers.count;
    if (count) {
        find_garbage(&graph);
        earlier.count = 0;
    }
    for (size_t i = 0; i < count; i++) {
        const struct node *node = &graph.nodes[i];
        if (!node->is_alive && earlier.count < MOST_NODES)
            earlier.addresses[earlier.count++] = node->address;
        size_t end = i + 1 < count ? node[1].first_hit : graph.walk.hit_count;
        struct path *path =
            node->is_alive || node->first_hit == end ? NULL : describe(&graph, i, walk);
        for (size_t hit = node->first_hit; path && hit < end; hit++)
            walk_note(walk, walk->question->blocks[graph.walk.hits[hit].block].start, path);
    }
    walk_free(&graph.walk);
    key_index_free(&graph.numbers);
    free(graph.nodes);
    free(graph.edges);
}
