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
    RECENT_BITS = 10,
    GUESS_COUNT = 1 << 20,
    MANY_NODES = 1 << 14, /* more than the nearer caches hold */
};

static struct node *shards[1 << SHARD_BITS];
static struct node *free_nodes;
static size_t node_count;

/* The nodes that were used last, found without a search. Drivers give the same address out again at
 * once, so a removed handle's node stays in its table until it loses its place here. */
static struct recent {
    uint64_t handle;
    uint32_t scope;
    bool is_removed;
    struct node *node;
} recents[1 << RECENT_BITS];

_Atomic bool handles_are_many;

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

static struct recent *recent_of(uint64_t handle, uint32_t scope) {
    return &recents[(handle + scope) * 0x9e3779b97f4a7c15 >> (64 - RECENT_BITS)];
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
    node->scope = 0;
    recycle(node, sizeof *node);
    if (--node_count == MANY_NODES / 2)
        atomic_store_explicit(&handles_are_many, false, memory_order_relaxed);
}

/* NOLINTEND(readability-function-cognitive-complexity) */

static void make_recent(struct recent *recent, struct node *node) {
    if (recent->is_removed)
        delete_node(recent->node);
    *recent = (struct recent){node->handle, node->scope, false, node};
}

OUT_OF_LINE static uint32_t *search(struct recent *recent, uint64_t handle, uint32_t scope,
                                    bool adds) {
    unsigned hash = hash_of(handle, scope);
    struct node *node = adds ? NULL : guess_at(hash);
    if (!node || node->handle != handle || node->scope != scope)
        node = find(handle, scope, hash);
    /* uthash frees a table when it is empty, so each has a permanent entry, in no real scope. */
    if (!node && adds && (*shard_of(hash) || add(0, 0, hash)))
        node = add(handle, scope, hash);
    if (!node)
        return NULL;
    make_recent(recent, node);
    return &node->value;
}

uint32_t *handles_find(uint64_t handle, uint32_t scope) {
    struct recent *recent = recent_of(handle, scope);
    if (UNLIKELY(recent->handle != handle || recent->scope != scope))
        return search(recent, handle, scope, false);
    return recent->is_removed ? NULL : &recent->node->value;
}

uint32_t *handles_insert(uint64_t handle, uint32_t scope) {
    struct recent *recent = recent_of(handle, scope);
    if (UNLIKELY(recent->handle != handle || recent->scope != scope))
        return search(recent, handle, scope, true);
    recent->is_removed = false;
    return &recent->node->value;
}

void handles_remove(uint32_t *value) {
    struct node *node = (struct node *)((char *)value - offsetof(struct node, value));
    struct recent *recent = recent_of(node->handle, node->scope);
    node->value = 0;
    if (UNLIKELY(recent->node != node))
        make_recent(recent, node);
    recent->is_removed = true;
}

uint32_t handles_guess(uint64_t handle) {
    const struct node *node = guess_at(hash_of(handle, 0));
    return node ? node->value : 0;
}

void handles_forget(void) {
    memset(shards, 0, sizeof shards);
    memset(recents, 0, sizeof recents);
    atomic_store(&handles_are_many, false);
    guesses = NULL;
    free_nodes = NULL;
    node_count = 0;
}
