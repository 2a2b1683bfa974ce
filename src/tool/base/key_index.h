/* Numbers 64-bit keys in the order in which they are first seen: the way to group in linear time.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zeroed, it is empty. */
struct key_index {
    struct key_node *nodes;
    size_t count;
};

/* The number of `key`. A new key gets the old `count`. */
size_t key_index_add(struct key_index *index, uint64_t key);
/* The same, which returns whether the key is new. `number` may be NULL. */
bool key_index_add_new(struct key_index *index, uint64_t key, size_t *number);
bool key_index_has(const struct key_index *index, uint64_t key);
void key_index_free(struct key_index *index);

/* Keys are hashes, built up from 0 by these. They are the same in every run. */
uint64_t key_with_number(uint64_t key, uint64_t number);
uint64_t key_with_text(uint64_t key, const char *text);
