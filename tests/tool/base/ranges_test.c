/* The table of ranges agrees with a search of every range, however they nest and overlap. */
#include "tool/base/ranges.h"

#include <stdio.h>
#include <stdlib.h>

enum { ROUNDS = 200, MOST_RANGES = 60, SPACE = 300 };

/* Of those that hold the address, the one that starts last, then the one that ends first. */
static const struct range *search_all(const struct ranges *ranges, uint64_t address) {
    const struct range *best = NULL;
    for (size_t i = 0; i < ranges->count; i++) {
        const struct range *range = &ranges->items[i];
        if (range->start <= address && address < range->end &&
            (!best || range->start > best->start ||
             (range->start == best->start && range->end <= best->end)))
            best = range;
    }
    return best;
}

int main(void) {
    unsigned seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        struct ranges ranges = {0};
        for (int i = 0; i < round % MOST_RANGES; i++) {
            uint64_t start = rand_r(&seed) % SPACE;
            ranges_add(&ranges, start, start + rand_r(&seed) % (i % 4 ? 10 : SPACE), i);
        }
        ranges_sort(&ranges);
        for (uint64_t address = 0; address < SPACE; address++) {
            if (ranges_find(&ranges, address) != search_all(&ranges, address)) {
                printf("round %d: the wrong range for %d\n", round, (int)address);
                exit(1);
            }
        }
        ranges_free(&ranges);
    }
    return 0;
}
