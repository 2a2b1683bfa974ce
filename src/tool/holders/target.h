/* The memory of the program that is searched. Only its private mappings of no device are read:
 * reading another may move pages, or reach hardware. Other threads go on changing it. */
#pragma once

#include "tool/base/ranges.h"

#include <stdbool.h>

enum mapping_type { MAPPING_NONE, MAPPING_CONSTANT, MAPPING_CODE, MAPPING_DATA, MAPPING_HEAP };

struct target {
    int memory, maps;       /* descriptors */
    struct ranges mappings; /* whose values are their types */
    struct target_page *pages;
    char *copies;
    size_t copied_bytes;
};

/* Reads the list of mappings, and forgets all else. Returns whether there are any. */
bool target_refresh(struct target *target);

/* Gives back the memory of what has been read or copied. */
void target_forget(struct target *target);

enum mapping_type target_mapping(const struct target *target, uint64_t address);

/* Whether an object that the program can change may lie here. */
bool target_has_data(const struct target *target, uint64_t address);

/* Through a cache. What cannot be read is zero. */
void target_read(struct target *target, uint64_t address, void *bytes, size_t size);
uint64_t target_word(struct target *target, uint64_t address);

/* Past the cache, for much at a time. Returns whether all could be read. */
bool target_read_once(const struct target *target, uint64_t address, void *bytes, size_t size);

/* Gives an address to a value that has none, such as one in registers. */
uint64_t target_add_copy(struct target *target, const void *bytes, size_t size);
