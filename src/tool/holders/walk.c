#include "tool/holders/walk.h"

#include "tool/base/clock.h"
#include "tool/base/memory.h"
#include "tool/holders/containers.h"
#include "tool/holders/expressions.h"
#include "tool/holders/heap.h"
#include "tool/holders/plans.h"
#include "tool/model/names.h"

#include <dwarf.h>
#include <stdlib.h>
#include <sys/param.h>

enum { STEPS_PER_READING = 256, MOST_DEPTH = 64, MOST_KEPT = 1 << 19, LEAST_HANDLE = 4096 };

/* An integer may have a tag in the bits that no address uses. */
#define ADDRESS_BITS UINT64_C(0x0000ffffffffffff)

void walk_free(struct walk *walk) {
    paths_free(&walk->paths);
    key_index_free(&walk->visited);
    free(walk->hits);
    free(walk->leads);
    free(walk->tasks);
}

/* Our memory counts against the limit of the program's container. */
bool walk_is_late(struct walk *walk) {
    if (++walk->steps % STEPS_PER_READING == 0)
        walk->is_late |= now_ns() >= walk->deadline ||
                         walk->visited.count + walk->task_count + walk->hit_count > MOST_KEPT;
    return walk->is_late;
}

struct place walk_start(struct walk *walk, struct path_root root) {
    return (struct place){.path = path_of_root(&walk->paths, root),
                          .root_number = walk->root_count++};
}

void walk_later(struct walk *walk, struct task task) {
    if (walk->task_count == walk->task_room) {
        walk->task_room = MAX(2 * walk->task_room, 64);
        walk->tasks = memory_resize(walk->tasks, walk->task_room * sizeof task);
    }
    task.place.depth = 0;
    task.order = (uint64_t)task.place.round << 60 | (uint64_t)task.place.root_number << 32 |
                 (uint32_t)walk->tasks_added++;
    size_t at = walk->task_count++;
    for (; at && walk->tasks[(at - 1) / 2].order > task.order; at = (at - 1) / 2)
        walk->tasks[at] = walk->tasks[(at - 1) / 2];
    walk->tasks[at] = task;
}

static struct task take_task(struct walk *walk) {
    struct task *tasks = walk->tasks;
    struct task first = tasks[0];
    struct task last = tasks[--walk->task_count];
    size_t at = 0;
    for (size_t child = 1; child < walk->task_count; at = child, child = 2 * at + 1) {
        child += child + 1 < walk->task_count && tasks[child + 1].order < tasks[child].order;
        if (last.order <= tasks[child].order)
            break;
        tasks[at] = tasks[child];
    }
    tasks[at] = last;
    return first;
}

void walk_run(struct walk *walk, enum round last) {
    while (walk->task_count && walk->tasks->place.round <= last && !walk_is_late(walk)) {
        struct task task = take_task(walk);
        task.run(walk, &task);
    }
}

bool walk_mark(struct walk *walk, uint64_t address, uint64_t key) {
    return key_index_add_new(&walk->visited, key_with_number(key, address), NULL);
}

bool walk_has_marked(const struct walk *walk, uint64_t address, uint64_t key) {
    return key_index_has(&walk->visited, key_with_number(key, address));
}

const struct native_block *walk_find_block(const struct walk *walk, uint64_t word) {
    const struct native_block *blocks = walk->question->blocks;
    size_t low = 0;
    size_t high = word < LEAST_HANDLE ? 0 : walk->question->block_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (blocks[middle].start <= word)
            low = middle + 1;
        else
            high = middle;
    }
    return low && word < blocks[low - 1].end ? &blocks[low - 1] : NULL;
}

/* A block and its mapping have one address. */
bool walk_note(struct walk *walk, uint64_t word, struct path *path) {
    const struct native_block *blocks = walk->question->blocks;
    const struct native_block *found = walk_find_block(walk, word);
    for (ptrdiff_t i = found ? found - blocks : -1; i >= 0 && blocks[i].start == found->start;
         i--) {
        walk->hits = memory_grow(walk->hits, walk->hit_count, sizeof *walk->hits);
        walk->hits[walk->hit_count++] = (struct hit){path, (uint32_t)i, word != found->start};
    }
    return found;
}

void walk_add_lead(struct walk *walk, struct place place, uint64_t address, uint64_t size) {
    if (walk->lead_count == MOST_KEPT / 8)
        return;
    walk->leads = memory_grow(walk->leads, walk->lead_count, sizeof *walk->leads);
    walk->leads[walk->lead_count++] = (struct lead){place, address, size};
}

static uint64_t address_of_member(struct walk *walk, struct member *member, uint64_t object) {
    if (!member->virtual_base.addr)
        return object + member->offset;
    struct machine machine = {.target = walk->images->target, .object = object};
    return expression_of(machine, &member->virtual_base, DW_AT_data_member_location, 0).number;
}

/* A library's members are left out of the path: the user cannot write them. */
void walk_members(struct walk *walk, struct type *type, uint64_t address, struct place place) {
    if (!type->is_library)
        place.link = LINK_PLAIN;
    else if (!type->is_standard && type->has_destructor && place.link == LINK_PLAIN)
        place.link = LINK_OF_LIBRARY;
    for (struct member *member = type->members; member < type->members + type->member_count;
         member++) {
        if (!member->type->can_lead)
            continue;
        struct place inner = place;
        if (!type->is_library && *member->name)
            inner.path = path_to_member(place.path, member->name);
        walk_value(walk, member->type, address_of_member(walk, member, address), inner);
    }
}

static void walk_array(struct walk *walk, struct type *type, uint64_t address, struct place place) {
    struct type *item = type_inner(type);
    uint64_t length = type->length;
    if (!length && place.end > address && item->size)
        length = (place.end - address) / item->size;
    if (item->kind != TYPE_BYTE)
        walk_items(walk, item, address, length, place);
    else if (length)
        walk_add_lead(walk, place, address, length);
}

void walk_value(struct walk *walk, struct type *type, uint64_t address, struct place place) {
    if (!type->can_lead || walk_is_late(walk) || ++place.depth > 4 * MOST_DEPTH)
        return;
    struct target *target = walk->images->target;
    switch (type->kind) {
    case TYPE_WORD:
        if (!walk_note(walk, target_word(target, address), place.path) &&
            target_word(target, address) > ADDRESS_BITS)
            walk_note(walk, target_word(target, address) & ADDRESS_BITS, place.path);
        break;
    case TYPE_PLAN:
        place.path->plan_count += (int32_t)target_word(target, address) > 0;
        break;
    case TYPE_PLANS:
        path_to_item(place.path)->plan_count += plans_count(walk, type, address);
        walk_value(walk, type_inner(type), address, place);
        break;
    case TYPE_POINTER:
        if (target_word(target, address))
            walk_pointer(walk, type_inner(type), target_word(target, address), place);
        break;
    case TYPE_ARRAY:
        walk_array(walk, type, address, place);
        break;
    case TYPE_STRUCT:
        if (!containers_walk(walk, type, address, place))
            walk_members(walk, type, address, place);
        break;
    default:
        walk_add_lead(walk, place, address, type->size);
    }
}

void walk_object(struct walk *walk, struct type *type, uint64_t address, struct place place) {
    if (type->kind == TYPE_STRUCT && !type->is_standard)
        place.path = path_to_object(place.path, type->key);
    walk_value(walk, type, address, place);
}

static void resume_items(struct walk *walk, const struct task *task) {
    walk_items(walk, task->type, task->address, task->count, task->place);
}

void walk_items(struct walk *walk, struct type *type, uint64_t address, uint64_t count,
                struct place place) {
    if (!type->can_lead || !type->size)
        return;
    struct place item = place;
    item.path = path_to_item(place.path);
    item.end = 0;
    size_t hit_count = walk->hit_count;
    for (uint64_t i = 0; i < count && !walk->is_late; i++, address += type->size) {
        if (i && i % SAMPLE_ITEMS == 0 && !target_has_data(walk->images->target, address))
            return;
        if (i == SAMPLE_ITEMS && walk->hit_count == hit_count && place.round != ROUND_UNLIKELY) {
            place.round = ROUND_UNLIKELY;
            walk_later(walk, (struct task){resume_items, place, type, address, count - i, 0});
            return;
        }
        walk_object(walk, type, address, item);
    }
}

/* Where no block tells the length of an array of handles, it goes on for as long as they do. */
static uint64_t count_handles(struct walk *walk, uint64_t address) {
    uint64_t count = 0;
    while (count <= walk->question->block_count &&
           walk_find_block(walk, target_word(walk->images->target, address + count * 8)))
        count++;
    return count;
}

/* How many objects lie at a pointer, whose block has this size or else 0. */
static uint64_t count_objects(struct walk *walk, const struct type *type, uint64_t address,
                              uint64_t size, enum link link) {
    struct target *target = walk->images->target;
    if (link == LINK_OWNER || type->is_open_ended || !type->size)
        return 1;
    if (!size && type->has_destructor) {
        /* new[] puts the count before them. */
        uint64_t count = target_word(target, address - 8);
        uint64_t room = heap_block_size(target, address - MAX(type->alignment, 8));
        return room && count == (room - 8) / type->size ? count : 1;
    }
    if (type->kind != TYPE_STRUCT)
        return size ? size / type->size : count_handles(walk, address);
    /* It may be the head of something larger, such as a library's node. */
    bool is_array = !type->is_polymorphic && !type->is_standard &&
                    size >= type->size + HEAP_SLACK && size % type->size <= HEAP_SLACK &&
                    (link != LINK_OF_LIBRARY || !type->is_library);
    return is_array ? size / type->size : 1;
}

static void find_whole_object(struct walk *walk, struct type **type, uint64_t *address) {
    struct target *target = walk->images->target;
    uint64_t top = *address + target_word(target, target_word(target, *address) - 16);
    struct type *whole = type_of_vtable(walk->images, target_word(target, top));
    if (whole) {
        *type = whole;
        *address = top;
    }
}

static void enter(struct walk *walk, const struct task *task) {
    struct target *target = walk->images->target;
    struct type *type = task->type;
    struct place place = task->place;
    uint64_t address = task->address;
    if (type->is_polymorphic)
        find_whole_object(walk, &type, &address);
    if (heap_is_freed(target, address) || !walk_mark(walk, address, type->key))
        return;
    uint64_t size = heap_block_size(target, address);
    uint64_t count = count_objects(walk, type, address, size, place.link);
    if (size && count <= 1 && !type->is_open_ended && size >= type->size + HEAP_SLACK)
        walk_add_lead(walk, place, address, 0);
    else if (size)
        walk_mark(walk, address, 0);
    else if (type->size <= 16 && type_is_linked(type))
        walk_add_lead(walk,
                      (struct place){path_to_object(place.path, type->key), .round = place.round},
                      heap_block_around(target, address), 0);
    place.end = address + size;
    place.link = place.link == LINK_OF_LIBRARY ? LINK_OF_LIBRARY : LINK_PLAIN;
    if (count > 1)
        walk_items(walk, type, address, count, place);
    else
        walk_object(walk, type, address, place);
}

/* Types such as cl_device_id and CUfunction are the driver's. */
static bool is_worth_a_lead(const struct type *type) {
    return type->kind == TYPE_BYTE ||
           (type->kind == TYPE_OPAQUE &&
            !matches_any(type->name, PATTERNS("^_cl_", "^CU*_st$", "^_IO_")));
}

void walk_pointer(struct walk *walk, struct type *type, uint64_t pointer, struct place place) {
    if (walk_note(walk, pointer, place.path) || !target_has_data(walk->images->target, pointer))
        return;
    if (!type->can_lead && !type->is_polymorphic) {
        if (is_worth_a_lead(type) && heap_block_size(walk->images->target, pointer))
            walk_add_lead(walk, place, pointer, 0);
        return;
    }
    /* A pointer to a node may be one into the middle of another root's list. */
    bool is_root = place.path->type == PATH_ROOT && !type_is_linked(type);
    enum round round = is_root ? ROUND_POINTEE : ROUND_BORROWED;
    bool is_later = place.link == LINK_PLAIN && round > place.round;
    place.round = is_later ? round : place.round;
    struct task task = {enter, place, type, pointer, 0, 0};
    if (is_later || place.link == LINK_PLAIN || place.depth > MOST_DEPTH)
        walk_later(walk, task);
    else
        enter(walk, &task);
}
