#include "recorder/handles.h"

#include "recorder/arena.h"
#include "recorder/compiler.h"

#include <stddef.h>
#include <string.h>

static void recycle(void *memory, size_t size);

#define HASH_NONFATAL_OOM 1
#define uthash_malloc(size) arena_alloc(size)
#define uthash_free(memory, size) recycle(memory, size)
#include <uthash.h>

/* Each step along a chain is a cache miss in a large table, so grow earlier than uthash would. */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 7U

struct node {
    uint64_t handle;
    uint32_t scope;
    uint32_t value;
    UT_hash_handle hh;
};

enum {
    KEY_BYTES = offsetof(struct node, value),
    NODES_PER_REFILL = 128,
    /* uthash rehashes a whole table at once. Many small ones keep that pause short. */
    SHARD_BITS = 9,
    PARKED_NODES = 1024,
};

static struct node *shards[1 << SHARD_BITS];
static struct node *free_nodes; /* linked by hh.next */

/* Drivers give the same address out again at once. So a removed handle's node stays in its table,
 * with a value of 0, until another takes its place here. */
static struct node *parked[PARKED_NODES];

/* Outgrown bucket arrays become nodes, since the arena takes nothing back. */
static void recycle(void *memory, size_t size) {
    struct node *nodes = memory;
    for (size_t i = size / sizeof *nodes; i-- > 0;) {
        nodes[i].hh.next = free_nodes;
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
    free_nodes = node->hh.next;
    node->handle = handle;
    node->scope = scope;
    node->value = 0;
    return node;
}

static unsigned hash_of(uint64_t handle, uint32_t scope) {
    uint64_t mixed = (handle + scope) * 0x9e3779b97f4a7c15;
    return (unsigned)((mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9 >> 32);
}

static struct node **shard_of(unsigned hash) {
    return &shards[hash >> (32 - SHARD_BITS)];
}

/* uthash's macros count as this file's complexity. */
/* NOLINTBEGIN(readability-function-cognitive-complexity) */

static inline struct node *find(uint64_t handle, uint32_t scope, unsigned hash) {
    struct node key = {.handle = handle, .scope = scope};
    struct node *found = NULL;
    HASH_FIND_BYHASHVALUE(hh, *shard_of(hash), &key, KEY_BYTES, hash, found);
    return found;
}

OUT_OF_LINE static struct node *add(uint64_t handle, uint32_t scope, unsigned hash) {
    struct node **shard = shard_of(hash);
    struct node *node = new_node(handle, scope);
    if (!node)
        return NULL;
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, *shard, node, KEY_BYTES, hash, node);
    if (node->hh.tbl)
        return node;
    recycle(node, sizeof *node);
    return NULL;
}

OUT_OF_LINE static void delete_node(struct node *node) {
    struct node **shard = shard_of(node->hh.hashv);
    HASH_DELETE(hh, *shard, node);
    recycle(node, sizeof *node);
}

/* NOLINTEND(readability-function-cognitive-complexity) */

uint32_t *handles_find(uint64_t handle, uint32_t scope) {
    struct node *node = find(handle, scope, hash_of(handle, scope));
    return node ? &node->value : NULL;
}

uint32_t *handles_insert(uint64_t handle, uint32_t scope) {
    unsigned hash = hash_of(handle, scope);
    struct node *node = find(handle, scope, hash);
    /* uthash frees a table when it is empty, so each has a permanent entry, in no real scope. */
    if (!node && (*shard_of(hash) || add(0, 0, hash)))
        node = add(handle, scope, hash);
    return node ? &node->value : NULL;
}

void handles_remove(uint32_t *value) {
    struct node *node = (struct node *)((char *)value - offsetof(struct node, value));
    struct node **place = &parked[node->hh.hashv % PARKED_NODES];
    node->value = 0;
    if (*place == node)
        return;
    if (*place && !(*place)->value)
        delete_node(*place);
    *place = node;
}

void handles_forget(void) {
    memset(shards, 0, sizeof shards);
    memset(parked, 0, sizeof parked);
    free_nodes = NULL;
}
