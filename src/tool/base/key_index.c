#include "tool/base/key_index.h"

#include <stdlib.h>
#include <string.h>

/* The keys are hashes already. */
#define HASH_FUNCTION(key, length, hash) ((hash) = (unsigned)*(const uint64_t *)(key))
#include "tool/base/memory.h"

struct key_node {
    uint64_t key;
    size_t number;
    UT_hash_handle hh;
};

/* NOLINTBEGIN(readability-function-cognitive-complexity): it is that of uthash's macros */
static struct key_node *find(const struct key_index *index, uint64_t key) {
    struct key_node *node = NULL;
    HASH_FIND(hh, index->nodes, &key, sizeof key, node);
    return node;
}

size_t key_index_add(struct key_index *index, uint64_t key) {
    struct key_node *node = find(index, key);
    if (node)
        return node->number;
    node = memory_alloc(1, sizeof *node);
    *node = (struct key_node){.key = key, .number = index->count++};
    HASH_ADD(hh, index->nodes, key, sizeof key, node);
    return node->number;
}

bool key_index_add_new(struct key_index *index, uint64_t key, size_t *number) {
    size_t known = index->count;
    size_t own = key_index_add(index, key);
    if (number)
        *number = own;
    return own == known;
}

bool key_index_has(const struct key_index *index, uint64_t key) {
    return find(index, key) != NULL;
}

void key_index_free(struct key_index *index) {
    struct key_node *node = index->nodes;
    HASH_CLEAR(hh, index->nodes);
    while (node) {
        struct key_node *next = node->hh.next;
        free(node);
        node = next;
    }
    index->count = 0;
}
/* NOLINTEND(readability-function-cognitive-complexity) */

uint64_t key_with_number(uint64_t key, uint64_t number) {
    const uint64_t odd = 0x9e3779b97f4a7c15;
    key = (key + odd) * odd ^ number;
    key = (key ^ key >> 32) * odd;
    return key ^ key >> 29;
}

uint64_t key_with_text(uint64_t key, const char *text) {
    size_t length = strlen(text);
    uint64_t word = 0;
    for (; length >= sizeof word; text += sizeof word, length -= sizeof word) {
        memcpy(&word, text, sizeof word);
        key = key_with_number(key, word);
    }
    word = 0;
    memcpy(&word, text, length);
    return key_with_number(key, word);
}
