#include "tool/base/ranges.h"

#include "tool/base/memory.h"

#include <stdlib.h>

void ranges_add(struct ranges *ranges, uint64_t start, uint64_t end, uint32_t value) {
    if (start == 0 || end <= start)
        return;
    ranges->items = memory_grow(ranges->items, ranges->count, sizeof *ranges->items);
    ranges->items[ranges->count++] = (struct range){.start = start, .end = end, .value = value};
}

static int outer_first(const void *left, const void *right) {
    const struct range *a = left;
    const struct range *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->end != b->end)
        return a->end > b->end ? -1 : 1;
    return (a->value > b->value) - (a->value < b->value);
}

/* From the range at `position - 1` outwards, the position of the first that ends past `address`. */
static size_t first_ending_after(const struct ranges *ranges, size_t position, uint64_t address) {
    while (position && ranges->items[position - 1].end <= address)
        position = ranges->items[position - 1].enclosing;
    return position;
}

void ranges_sort(struct ranges *ranges) {
    if (!ranges->count)
        return;
    qsort(ranges->items, ranges->count, sizeof *ranges->items, outer_first);
    for (size_t i = 0; i < ranges->count; i++)
        ranges->items[i].enclosing = (uint32_t)first_ending_after(ranges, i, ranges->items[i].end);
}

const struct range *ranges_find(const struct ranges *ranges, uint64_t address) {
    size_t low = 0;
    size_t high = ranges->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranges->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    size_t position = first_ending_after(ranges, low, address);
    return position ? &ranges->items[position - 1] : NULL;
}

void ranges_free(struct ranges *ranges) {
    free(ranges->items);
    *ranges = (struct ranges){0};
}
