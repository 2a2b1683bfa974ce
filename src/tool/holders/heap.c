#include "tool/holders/heap.h"

enum { ALIGNMENT = 16, LEAST_CHUNK = 32, PAGE_BYTES = 4096, LARGEST_CACHED_CHUNK = 1040 };
enum { FARTHEST_LINK = 512 };
enum { PREVIOUS_IN_USE = 1, IS_MAPPED = 2, FLAGS = 7 };

static uint64_t head_of(struct target *target, uint64_t address) {
    return target_word(target, address - 8);
}

/* The size of the chunk, whether it is in use or free; 0 if there can be none here. */
static uint64_t chunk_size(struct target *target, uint64_t address) {
    if (address % ALIGNMENT || !target_has_data(target, address))
        return 0;
    uint64_t head = head_of(target, address);
    uint64_t size = head & ~(uint64_t)FLAGS;
    if (size < LEAST_CHUNK || size % ALIGNMENT || size > UINT32_MAX)
        return 0;
    if (head & IS_MAPPED)
        return (address - ALIGNMENT + size) % PAGE_BYTES ? 0 : size;
    uint64_t next =
        target_has_data(target, address + size - 8) ? head_of(target, address + size) : 0;
    return next >= ALIGNMENT && !(next & (8 | IS_MAPPED)) && next <= UINT32_MAX ? size : 0;
}

/* Since glibc 2.32, the first word of a free chunk is the next of its list, mixed with its address.
 */
static uint64_t next_in_list(struct target *target, uint64_t address) {
    return target_word(target, address) ^ address >> 12;
}

/* A small free chunk still looks in use to its neighbour. One that is in use again may have kept
 * its first word, so the rest of the list must agree: by the key that a thread's cache puts in
 * each, or by the links of a fast bin, which point to heads. */
static bool is_listed_as_free(struct target *target, uint64_t address, uint64_t size) {
    uint64_t next = next_in_list(target, address);
    uint64_t key = target_word(target, address + 8);
    if (size > LARGEST_CACHED_CHUNK || !next)
        return false;
    if (chunk_size(target, next) == size)
        return key > UINT32_MAX && target_word(target, next + 8) == key;
    uint64_t third = next_in_list(target, next + ALIGNMENT);
    return chunk_size(target, next + ALIGNMENT) == size && third &&
           chunk_size(target, third + ALIGNMENT) == size;
}

static bool is_free(struct target *target, uint64_t address, uint64_t size) {
    return !(head_of(target, address) & IS_MAPPED) &&
           (!(head_of(target, address + size) & PREVIOUS_IN_USE) ||
            is_listed_as_free(target, address, size));
}

uint64_t heap_block_size(struct target *target, uint64_t address) {
    uint64_t size = chunk_size(target, address);
    if (!size || is_free(target, address, size))
        return 0;
    return size - (head_of(target, address) & IS_MAPPED ? ALIGNMENT : 8);
}

uint64_t heap_block_around(struct target *target, uint64_t address) {
    uint64_t start = address - address % ALIGNMENT;
    for (; address - start < FARTHEST_LINK && target_mapping(target, start) == MAPPING_HEAP;
         start -= ALIGNMENT)
        if (heap_block_size(target, start) > address - start)
            return start;
    return 0;
}

bool heap_is_unwritten(struct target *target, uint64_t address) {
    uint64_t size = chunk_size(target, address);
    uint64_t next = next_in_list(target, address);
    return size && size <= LARGEST_CACHED_CHUNK &&
           (!next || chunk_size(target, next) == size ||
            chunk_size(target, next + ALIGNMENT) == size);
}

bool heap_is_freed(struct target *target, uint64_t address) {
    uint64_t size = chunk_size(target, address);
    /* Sizes in the program's own data may look like heads, but not like a free chunk's foot too. */
    return size && is_free(target, address, size) &&
           (target_word(target, address + size - ALIGNMENT) == size ||
            is_listed_as_free(target, address, size));
}
