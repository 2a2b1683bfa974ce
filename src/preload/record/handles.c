#include "preload/record/handles.h"

#include "preload/base/arena.h"
#include "preload/base/compiler.h"
#include "shared/ledger.h"

#include <stddef.h>
#include <string.h>

static void recycle(void *memory, size_t size);

#define HASH_NONFATAL_OOM 1
#define uthash_malloc(size) arena_alloc(size)
#define uthash_free(memory, size) recycle(memory, size)
#define uthash_nonfatal_oom(node) is_added = false
#include <uthash.h>

/* uthash's part comes first, so that what a search reads lies together at the end. */
struct node {
    union {
        UT_hash_handle hh;
        struct node *next_free;
    };
    uint64_t handle;
    uint32_t scope;
    uint32_t value;
};

enum {
    KEY_BYTES = offsetof(struct node, value) - offsetof(struct node, handle),
    NODES_PER_REFILL = 128,
    /* uthash rehashes a whole table at once. Many small ones keep that pause short. */
    SHARD_BITS = 9,
    SET_BITS = 10,
    WAYS = 3,
    GUESS_COUNT = 1 << 20,
    MANY_NODES = 1 << 14, /* more than the nearer caches hold */
};

/* The table has each handle's complement. It moves old entries about, and an address that this left
 * on the stack could get into a kernel's unset arguments, and make that block look used. */
static uint64_t disguised(uint64_t handle) {
    return ~handle;
}

static struct node *shards[1 << SHARD_BITS];
static struct node *free_nodes;
static size_t node_count;

/* Most handles are short-lived, and never get as far as uthash: each is added to one of these sets,
 * and moves on when a later one needs its place. A removed handle stays with a value of 0, since
 * drivers give the same address out again at once. */
static struct set {
    _Alignas(CACHE_LINE) struct recent {
        uint64_t handle;
        uint32_t scope;
        uint32_t value;
    } ways[WAYS];
    uint32_t moved_on; /* how many of its handles uthash has */
    uint32_t turn;
    struct node *removed; /* the last of those to be removed, which stays in the same way */
} sets[1 << SET_BITS];

READ_MOSTLY _Atomic bool handles_are_many;

/* With many handles, each step of a search misses the cache. This has the node that was last added
 * with each hash, which is most often the one that is wanted. It may since have been used again. */
static struct node **guesses;

/* Outgrown bucket arrays become nodes, since the arena takes nothing back. */
static void recycle(void *memory, size_t size) {
    struct node *nodes = memory;
    for (size_t i = size / sizeof *nodes; i-- > 0;) {
        nodes[i].next_free = free_nodes;
        free_nodes = &nodes[i];
    }
}

static struct node *new_node(uint64_t handle, uint32_t scope) {
    if (!free_nodes) {
        void *memory = arena_alloc(NODES_PER_REFILL * sizeof(struct node));
        if (!memory)
            return NULL;
        recycle(memory, NODES_PER_REFILL * sizeof(struct node));
    }
    struct node *node = free_nodes;
    free_nodes = node->next_free;
    node->handle = handle;
    node->scope = scope;
    node->value = 0;
    return node;
}

/* A handle can be looked for before its scope is known: only a parent's scope changes the hash. */
static unsigned hash_of(uint64_t handle, uint32_t scope) {
    uint64_t mixed = (handle + scope / sizeof(struct ledger_record)) * 0x9e3779b97f4a7c15;
    return (unsigned)((mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9 >> 32);
}

static struct node **shard_of(unsigned hash) {
    return &shards[hash >> (32 - SHARD_BITS)];
}

static struct set *set_of(uint64_t handle, uint32_t scope) {
    return &sets[(handle + scope) * 0x9e3779b97f4a7c15 >> (64 - SET_BITS)];
}

static struct node *guess_at(unsigned hash) {
    return guesses ? guesses[hash % GUESS_COUNT] : NULL;
}

static void set_guess(struct node *node, unsigned hash) {
    if (!guesses && node_count == MANY_NODES)
        guesses = arena_alloc(GUESS_COUNT * sizeof *guesses);
    if (guesses)
        guesses[hash % GUESS_COUNT] = node;
}

/* uthash's macros count as this file's complexity. */
/* NOLINTBEGIN(readability-function-cognitive-complexity) */

static struct node *find(uint64_t handle, uint32_t scope, unsigned hash) {
    struct node key = {.handle = handle, .scope = scope};
    struct node *found = NULL;
    HASH_FIND_BYHASHVALUE(hh, *shard_of(hash), &key.handle, KEY_BYTES, hash, found);
    return found;
}

OUT_OF_LINE static struct node *add(uint64_t handle, uint32_t scope, unsigned hash) {
    struct node *node = new_node(handle, scope);
    if (!node)
        return NULL;
    bool is_added = true;
    struct node **shard = shard_of(hash);
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, *shard, &node->handle, KEY_BYTES, hash, node);
    if (!is_added) {
        recycle(node, sizeof *node);
        return NULL;
    }
    set_guess(node, hash);
    if (++node_count == MANY_NODES)
        atomic_store_explicit(&handles_are_many, true, memory_order_relaxed);
    return node;
}

OUT_OF_LINE static void delete_node(struct node *node) {
    struct node **shard = shard_of(hash_of(node->handle, node->scope));
    HASH_DELETE(hh, *shard, node);
    set_of(node->handle, node->scope)->moved_on--;
    node->scope = 0;
    recycle(node, sizeof *node);
    if (--node_count == MANY_NODES / 2)
        atomic_store_explicit(&handles_are_many, false, memory_order_relaxed);
}

/* NOLINTEND(readability-function-cognitive-complexity) */

OUT_OF_LINE static uint32_t *search(uint64_t handle, uint32_t scope, bool must_be_live) {
    unsigned hash = hash_of(handle, scope);
    struct node *node = must_be_live ? guess_at(hash) : NULL;
    if (!node || node->handle != handle || node->scope != scope)
        node = find(handle, scope, hash);
    return node && (node->value || !must_be_live) ? &node->value : NULL;
}

OUT_OF_LINE static bool move_on(struct set *set, const struct recent *recent) {
    unsigned hash = hash_of(recent->handle, recent->scope);
    /* uthash frees a table when it is empty, so each has a permanent entry, in no real scope. */
    struct node *node =
        *shard_of(hash) || add(0, 0, hash) ? add(recent->handle, recent->scope, hash) : NULL;
    if (node) {
        node->value = recent->value;
        set->moved_on++;
    }
    return node;
}

static struct recent *recent_in(struct set *set, uint64_t handle, uint32_t scope) {
    /* Without branches, which could not be predicted. */
    size_t found = 0;
#pragma GCC unroll 4
    for (size_t way = 0; way < WAYS; way++)
        found |= (way + 1) * !((set->ways[way].handle ^ handle) | (set->ways[way].scope ^ scope));
    return LIKELY(found) ? &set->ways[found - 1] : NULL;
}

uint32_t *handles_find(uint64_t handle, uint32_t scope) {
    handle = disguised(handle);
    struct set *set = set_of(handle, scope);
    struct recent *recent = recent_in(set, handle, scope);
    if (UNLIKELY(!recent))
        return set->moved_on ? search(handle, scope, true) : NULL;
    return LIKELY(recent->value) ? &recent->value : NULL;
}

OUT_OF_LINE static uint32_t *insert_into(struct set *set, uint64_t handle, uint32_t scope) {
    struct node *removed = set->removed;
    if (removed && removed->handle == handle && removed->scope == scope) {
        set->removed = NULL;
        return &removed->value;
    }
    uint32_t *value = set->moved_on ? search(handle, scope, false) : NULL;
    if (value)
        return value;
    /* The next that is free or, after a whole round, the next. */
    struct recent *recent = &set->ways[++set->turn % WAYS];
    for (int tries = 0; recent->value && tries < WAYS; tries++)
        recent = &set->ways[++set->turn % WAYS];
    if (recent->value && !move_on(set, recent))
        return NULL;
    *recent = (struct recent){handle, scope, 0};
    return &recent->value;
}

uint32_t *handles_insert(uint64_t handle, uint32_t scope) {
    handle = disguised(handle);
    struct set *set = set_of(handle, scope);
    struct recent *recent = recent_in(set, handle, scope);
    return UNLIKELY(!recent) ? insert_into(set, handle, scope) : &recent->value;
}

OUT_OF_LINE static void remove_node(struct node *node) {
    struct set *set = set_of(node->handle, node->scope);
    if (set->removed)
        delete_node(set->removed);
    set->removed = node;
}

void handles_remove(uint32_t *value) {
    *value = 0;
    if (UNLIKELY((uintptr_t)value - (uintptr_t)sets >= sizeof sets))
        remove_node((struct node *)((char *)value - offsetof(struct node, value)));
}

void handles_prefetch(uint64_t handle, uint32_t scope) {
    prefetch_to_write(set_of(disguised(handle), scope));
}

uint32_t handles_guess(uint64_t handle) {
    const struct node *node = guess_at(hash_of(disguised(handle), 0));
    return node ? node->value : 0;
}

void handles_visit(void (*visit)(uint64_t handle, uint32_t scope, uint32_t value)) {
    for (const struct set *set = sets; set < sets + COUNT_OF(sets); set++)
        for (const struct recent *way = set->ways; way < set->ways + WAYS; way++)
            if (way->value)
                visit(disguised(way->handle), way->scope, way->value);
    for (size_t i = 0; i < COUNT_OF(shards); i++)
        for (const struct node *node = shards[i]; node; node = node->hh.next)
            if (node->value)
                visit(disguised(node->handle), node->scope, node->value);
}

void handles_forget(void) {
    memset(shards, 0, sizeof shards);
    memset(sets, 0, sizeof sets);
    atomic_store(&handles_are_many, false);
    guesses = NULL;
    free_nodes = NULL;
    node_count = 0;
}
