#include "tool/holders/containers.h"

#include "tool/base/memory.h"
#include "tool/holders/heap.h"
#include "tool/model/names.h"

#include <string.h>
#include <sys/param.h>

enum { MOST_FIELDS = 3, DEQUE_BLOCK_BYTES = 512, MOST_TREE_DEPTH = 128, LOCAL_FUNCTOR_BYTES = 16 };

/* One object of such a class. */
struct visit {
    struct walk *walk;
    struct type *type;
    uint64_t address;
    struct place place;
    size_t first_hit, item_count;
};

/* Offsets: from the first field to the link to the first node, in a node to its link to the next or
 * to its two children, and to the end of its links. */
struct links {
    uint8_t first, next, bytes;
};

struct rule {
    const char *name; /* a pattern of the class's own, without its arguments */
    void (*run)(struct visit *visit);
    const char *fields[MOST_FIELDS]; /* that it must have, at any depth */
    int item_argument;               /* 1 + the index of the argument that is its items' type */
    struct links links;
};

struct container {
    const struct rule *rule; /* or NULL */
    struct member fields[MOST_FIELDS];
    struct type *item;
};

static uint64_t word_at(const struct visit *visit, uint64_t address) {
    return target_word(visit->walk->images->target, address);
}

static uint64_t address_of(const struct visit *visit, int field) {
    return visit->address + visit->type->container->fields[field].offset;
}

static uint64_t field(const struct visit *visit, int field) {
    return word_at(visit, address_of(visit, field));
}

static struct type *pointee(const struct visit *visit, int field) {
    return type_inner(visit->type->container->fields[field].type);
}

static void resume(struct walk *walk, const struct task *task) {
    containers_walk(walk, task->type, task->address, task->place);
}

/* Visits the item that follows the links of a node. Returns whether to go on. */
static bool visit_node(struct visit *visit, uint64_t node, uint64_t link_bytes) {
    struct walk *walk = visit->walk;
    struct type *type = visit->type->container->item;
    struct place place = visit->place;
    if (!type->can_lead || !target_has_data(walk->images->target, node) || walk->is_late)
        return false;
    if (visit->item_count++ == SAMPLE_ITEMS && walk->hit_count == visit->first_hit &&
        place.round != ROUND_UNLIKELY) {
        place.round = ROUND_UNLIKELY;
        walk_later(walk, (struct task){resume, place, visit->type, visit->address, 0, 0});
        return false;
    }
    place.path = path_to_item(place.path);
    walk_object(walk, type, node + roundup(link_bytes, type->alignment), place);
    return true;
}

/* An optimiser may not say where it keeps the end. That is a word of the frame that points to an
 * item, or else to the end of the room. */
static uint64_t guess_end(const struct visit *visit, uint64_t start, uint64_t item_size) {
    uint64_t size = heap_block_size(visit->walk->images->target, start);
    uint64_t last = 0;
    uint64_t last_inside = 0;
    for (uint64_t i = 0; i < visit->place.frame.count; i++) {
        uint64_t offset = word_at(visit, visit->place.frame.address + i * 8) - start;
        if (offset > size || offset % item_size)
            continue;
        last = MAX(last, offset);
        if (offset + start != word_at(visit, address_of(visit, 1) + 8))
            last_inside = MAX(last_inside, offset);
    }
    return start + (last_inside ? last_inside : last);
}

static void visit_vector(struct visit *visit) {
    struct target *target = visit->walk->images->target;
    struct type *item = pointee(visit, 0);
    uint64_t start = field(visit, 0);
    uint64_t end = field(visit, 1);
    /* Its allocator may be one of pinned memory. */
    if (!start || walk_note(visit->walk, start, visit->place.path) || !item->size ||
        !target_has_data(target, start) || heap_is_freed(target, start))
        return;
    end = end ? end : guess_end(visit, start, item->size);
    walk_mark(visit->walk, start, 0);
    if (walk_mark(visit->walk, start, item->key) && end > start && (end - start) % item->size == 0)
        walk_items(visit->walk, item, start, (end - start) / item->size, visit->place);
}

/* Each of its two iterators has its item, its block's two ends, and its place in the map. The rest
 * of a block has the handles that were popped, which newer ones may have been given. */
static void visit_deque(struct visit *visit) {
    struct type *item = visit->type->container->item;
    uint64_t first = word_at(visit, address_of(visit, 0) + 24);
    uint64_t last = word_at(visit, address_of(visit, 1) + 24);
    uint64_t bytes = item->size ? MAX(DEQUE_BLOCK_BYTES / item->size, 1) * item->size : 0;
    for (uint64_t slot = first; bytes && slot <= last && word_at(visit, slot); slot += 8) {
        uint64_t block = word_at(visit, slot);
        walk_mark(visit->walk, block, 0);
        uint64_t end = slot == last ? MIN(field(visit, 1), block + bytes) : block + bytes;
        for (uint64_t at = slot == first ? MAX(field(visit, 0), block) : block; at < end;
             at += item->size)
            if (!visit_node(visit, at, 0))
                return;
    }
}

/* libc++'s counts its items from the start of the first block, and its size follows that. */
static void visit_counted_deque(struct visit *visit) {
    uint64_t size = visit->type->container->item->size;
    uint64_t per_block = size && size < 256 ? 4096 / size : 16;
    uint64_t end = field(visit, 0) + word_at(visit, address_of(visit, 0) + 8);
    /* Its blocks have popped handles too. The map that lists them has its end after its start. */
    for (uint64_t slot = field(visit, 1), last = word_at(visit, address_of(visit, 1) + 8);
         slot < last && word_at(visit, slot) && !walk_is_late(visit->walk); slot += 8)
        walk_mark(visit->walk, word_at(visit, slot), 0);
    for (uint64_t i = field(visit, 0); i < end; i++) {
        uint64_t block = word_at(visit, field(visit, 1) + i / per_block * 8);
        if (!visit_node(visit, block + i % per_block * size, 0))
            return;
    }
}

/* A list ends with NULL, or else at its head. */
static void visit_list(struct visit *visit) {
    const struct links *links = &visit->type->container->rule->links;
    uint64_t head = address_of(visit, 0);
    for (uint64_t node = word_at(visit, head + links->first);
         node != head && visit_node(visit, node, links->bytes);)
        node = word_at(visit, node + links->next);
}

static void visit_tree(struct visit *visit) {
    const struct links *links = &visit->type->container->rule->links;
    uint64_t waiting[MOST_TREE_DEPTH] = {word_at(visit, address_of(visit, 0) + links->first)};
    for (size_t count = 1; count && count < MOST_TREE_DEPTH;) {
        uint64_t node = waiting[--count];
        if (!node)
            continue;
        if (!visit_node(visit, node, links->bytes))
            return;
        waiting[count++] = word_at(visit, node + links->next + 8);
        waiting[count++] = word_at(visit, node + links->next);
    }
}

static void visit_storage(struct visit *visit) {
    walk_object(visit->walk, visit->type->container->item, visit->address, visit->place);
}

static void visit_optional(struct visit *visit) {
    if ((uint8_t)field(visit, 0) == 1)
        visit_storage(visit);
}

/* Its union has the first alternative, and a union of the rest. */
static void visit_variant(struct visit *visit) {
    struct member rest = visit->type->container->fields[1];
    for (uint8_t index = (uint8_t)field(visit, 0); index && rest.type; index--)
        rest = type_find_member(rest.type, "_M_rest");
    struct member first = rest.type ? type_find_member(rest.type, "_M_first") : rest;
    if (first.type)
        walk_value(visit->walk, first.type, address_of(visit, 1), visit->place);
}

static void visit_unique(struct visit *visit) {
    const char *name = visit->type->name;
    const char *brackets = strstr(name, "[]");
    visit->place.link = brackets && brackets[2] == ',' ? LINK_OWNER_OF_ARRAY : LINK_OWNER;
    walk_members(visit->walk, visit->type, visit->address, visit->place);
}

/* Where the pointer has no type, the control block knows what it owns. */
static void visit_shared(struct visit *visit) {
    struct walk *walk = visit->walk;
    struct type *type = pointee(visit, 0);
    visit->place.link = strstr(visit->type->name, "[]") ? LINK_OWNER_OF_ARRAY : LINK_OWNER;
    if (walk->on_shared) {
        walk_note(walk, field(visit, 0), visit->place.path);
        walk->on_shared(walk, field(visit, 1), visit->place.path);
        return;
    }
    walk_pointer(walk, type, field(visit, 0), visit->place);
    if (type->kind == TYPE_OPAQUE && !walk_find_block(walk, field(visit, 0)))
        walk_pointer(walk, pointee(visit, 1), field(visit, 1), visit->place);
}

/* std::function and std::any point to a function of a template whose last argument is the type of
 * what they hold. */
static void visit_erased(struct visit *visit) {
    struct type *manager = type_of_method(visit->walk->images, field(visit, 0));
    struct type *held = manager ? type_argument(manager, -1) : NULL;
    if (!held) {
        walk_members(visit->walk, visit->type, visit->address, visit->place);
        return;
    }
    bool is_inside = starts_with(manager->name, "_Manager_")
                         ? starts_with(manager->name, "_Manager_internal")
                         : held->size <= LOCAL_FUNCTOR_BYTES && !held->has_destructor;
    if (is_inside) {
        walk_object(visit->walk, held, address_of(visit, 1), visit->place);
        return;
    }
    visit->place.link = LINK_OWNER;
    walk_pointer(visit->walk, held, field(visit, 1), visit->place);
}

static void visit_owner(struct visit *visit) {
    visit->place.link = LINK_OWNER;
    walk_pointer(visit->walk, pointee(visit, 0), field(visit, 0), visit->place);
}

static void own_nothing(struct visit *visit) {
    (void)visit;
}

static const struct rule rules[] = {
    {"^vector<", .run = visit_vector, .fields = {"_M_start", "_M_finish"}},
    {"^vector<", .run = visit_vector, .fields = {"__begin_", "__end_"}},
    {"^deque<", .run = visit_deque, .fields = {"_M_start", "_M_finish"}, .item_argument = 1},
    {"^deque<", .run = visit_counted_deque, .fields = {"__start_", "__begin_"}, .item_argument = 1},
    {"^list<", .run = visit_list, .fields = {"_M_node"}, .item_argument = 1, .links = {0, 0, 16}},
    {"^list<", .run = visit_list, .fields = {"__end_"}, .item_argument = 1, .links = {8, 8, 16}},
    {"^forward_list<", .run = visit_list, .fields = {"_M_head"}, .item_argument = 1,
     .links = {0, 0, 8}},
    {"^forward_list<", .run = visit_list, .fields = {"__before_begin_"}, .item_argument = 1,
     .links = {0, 0, 8}},
    {"^_Hashtable<", .run = visit_list, .fields = {"_M_before_begin"}, .item_argument = 2,
     .links = {0, 0, 8}},
    {"^__hash_table<", .run = visit_list, .fields = {"__bucket_list_"}, .item_argument = 1,
     .links = {16, 0, 16}},
    {"^_Rb_tree<", .run = visit_tree, .fields = {"_M_header"}, .item_argument = 2,
     .links = {8, 16, 32}},
    {"^__tree<", .run = visit_tree, .fields = {"__begin_node_"}, .item_argument = 1,
     .links = {8, 0, 25}},
    {"^optional<", .run = visit_optional, .fields = {"_M_engaged"}, .item_argument = 1},
    {"^optional<", .run = visit_optional, .fields = {"__engaged_"}, .item_argument = 1},
    {"^variant<", .run = visit_variant, .fields = {"_M_index", "_M_u"}},
    {"^__aligned_buffer<", .run = visit_storage, .item_argument = 1},
    {"^__aligned_membuf<", .run = visit_storage, .item_argument = 1},
    {"^unique_ptr<", .run = visit_unique},
    {"^shared_ptr<", .run = visit_shared, .fields = {"_M_ptr", "_M_pi"}},
    {"^shared_ptr<", .run = visit_shared, .fields = {"__ptr_", "__cntrl_"}},
    {"^_Sp_counted_ptr<", .run = visit_owner, .fields = {"_M_ptr"}},
    {"^function<", .run = visit_erased, .fields = {"_M_manager", "_M_functor"}},
    {"^any$", .run = visit_erased, .fields = {"_M_manager", "_M_storage"}},
    {"^weak_ptr<", .run = own_nothing},
    {"^_*_iterator", .run = own_nothing},
};

static bool fits(const struct rule *rule, struct type *type, struct container *container) {
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(type->name, "<") + 1, type->name);
    if (!pattern_matches(rule->name, name))
        return false;
    for (int i = 0; i < MOST_FIELDS && rule->fields[i]; i++) {
        container->fields[i] = type_find_member(type, rule->fields[i]);
        bool needs_pointers = rule->run == visit_vector || rule->run == visit_shared;
        if (!container->fields[i].type ||
            (needs_pointers && container->fields[i].type->kind != TYPE_POINTER))
            return false;
    }
    container->item = rule->item_argument ? type_argument(type, rule->item_argument - 1) : NULL;
    return container->item || !rule->item_argument;
}

bool containers_walk(struct walk *walk, struct type *type, uint64_t address, struct place place) {
    if (!type->is_standard)
        return false;
    if (!type->container) {
        type->container = memory_alloc(1, sizeof *type->container);
        for (size_t i = 0; i < sizeof rules / sizeof *rules && !type->container->rule; i++)
            type->container->rule = fits(&rules[i], type, type->container) ? &rules[i] : NULL;
    }
    if (!type->container->rule)
        return false;
    place.link = LINK_PLAIN;
    place.end = 0;
    type->container->rule->run(&(struct visit){walk, type, address, place, walk->hit_count, 0});
    return true;
}
