/* One walk through the program's objects, by their types, which notes where it meets handles.
 *
 * An object is visited once, so the order decides whose it is said to be. All that is owned comes
 * before what a plain pointer leads to, and in each of those rounds an earlier root comes first. */
#pragma once

#include "tool/holders/paths.h"
#include "tool/holders/types.h"

enum round {
    ROUND_OWNED,    /* through members, containers and smart pointers */
    ROUND_POINTEE,  /* the root itself is a plain pointer */
    ROUND_BORROWED, /* through other plain pointers */
    ROUND_GUESSED,  /* from a symbol, or from a variable without a location */
    ROUND_UNLIKELY, /* large containers whose first items led to nothing */
    ROUND_COUNT
};

/* What a pointer at this place would be. */
enum link { LINK_PLAIN, LINK_OF_LIBRARY, LINK_OWNER, LINK_OWNER_OF_ARRAY };

struct words {
    uint64_t address, count;
};

/* How the walk came to where it is. */
struct place {
    struct path *path;
    uint64_t end;       /* of the block that the object lies in; or 0 */
    struct words frame; /* with its registers, if pieces of the root are unknown */
    uint32_t root_number;
    uint16_t depth;
    uint8_t round, link;
};

struct hit {
    struct path *path;
    uint32_t block;
    bool is_inside; /* it points past the block's start */
};

/* Words whose types are unknown. */
struct lead {
    struct place place;
    uint64_t address;
    uint64_t size; /* 0 for the block of the heap that starts there */
};

struct walk;

struct task {
    void (*run)(struct walk *walk, const struct task *task);
    struct place place;
    struct type *type;
    uint64_t address, count;
    uint64_t order;
};

/* All but the first three start as zero. */
struct walk {
    struct images *images;
    const struct native_question *question;
    int64_t deadline;

    struct path paths;
    struct hit *hits;
    struct lead *leads;
    struct task *tasks; /* a heap */
    size_t hit_count, lead_count, task_count, task_room;
    uint64_t tasks_added, steps;
    struct key_index visited;
    uint32_t root_count;
    bool is_late;

    /* If set, it is told of each shared_ptr, which is then not followed. */
    void (*on_shared)(struct walk *walk, uint64_t control, struct path *path);
};

void walk_free(struct walk *walk);

/* Counts a step, and says whether the deadline has passed. */
bool walk_is_late(struct walk *walk);

/* A place for a new root, after all the earlier ones. */
struct place walk_start(struct walk *walk, struct path_root root);

void walk_later(struct walk *walk, struct task task);

/* Runs the tasks of the rounds up to this one. */
void walk_run(struct walk *walk, enum round last);

/* Returns whether this is the first time. The key 0 stands for any type. */
bool walk_mark(struct walk *walk, uint64_t address, uint64_t key);
bool walk_has_marked(const struct walk *walk, uint64_t address, uint64_t key);

/* The last block that has this handle or holds this address; or NULL. */
const struct native_block *walk_find_block(const struct walk *walk, uint64_t word);

/* Returns whether the word is a handle, or points into a block. */
bool walk_note(struct walk *walk, uint64_t word, struct path *path);

void walk_add_lead(struct walk *walk, struct place place, uint64_t address, uint64_t size);

/* A part of an object. */
void walk_value(struct walk *walk, struct type *type, uint64_t address, struct place place);
void walk_members(struct walk *walk, struct type *type, uint64_t address, struct place place);

/* A whole one: a root, or an item. */
void walk_object(struct walk *walk, struct type *type, uint64_t address, struct place place);

/* Items that lie side by side. The place is that of their container. */
void walk_items(struct walk *walk, struct type *type, uint64_t address, uint64_t count,
                struct place place);

/* What a pointer to `type` points to. */
void walk_pointer(struct walk *walk, struct type *type, uint64_t pointer, struct place place);

/* A container of more items than this is put off, if so many have led to nothing. */
enum { SAMPLE_ITEMS = 256 };
