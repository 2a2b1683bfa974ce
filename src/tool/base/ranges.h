/* A table of address ranges, which may nest: symbols, compilation units, functions. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct range {
    uint64_t start, end;
    uint32_t value;
    uint32_t enclosing; /* 1 + the index of the nearest earlier range that ends later, or 0 */
};

/* Zeroed, it is empty. */
struct ranges {
    struct range *items;
    size_t count;
};

/* Ignores an empty range, and one at address 0, where linkers put the code that they discard. */
void ranges_add(struct ranges *ranges, uint64_t start, uint64_t end, uint32_t value);

/* Call it once, after the last ranges_add. */
void ranges_sort(struct ranges *ranges);

/* The innermost range that holds `address`, or NULL. Of equal ranges, the highest value wins. */
const struct range *ranges_find(const struct ranges *ranges, uint64_t address);

void ranges_free(struct ranges *ranges);
