#include "preload/record/page_filter.h"

#include "preload/base/compiler.h"

#include <stdatomic.h>
#include <string.h>

enum { SLOTS = 1 << 13, MOST_PAGES = 32 /* of a range, but at the coarsest level */ };

/* A pool packs small blocks closely, so a range is counted at the finest level that suits it. */
static const int page_bits[] = {9, 15, 21};
static uint32_t ranges_in_page[COUNT_OF(page_bits)][SLOTS];

/* A bit for each count that is not 0: few enough to stay in the cache between launches. */
static _Atomic uint64_t taken[COUNT_OF(page_bits)][SLOTS / 64];
READ_MOSTLY static _Atomic uint64_t lowest = UINT64_MAX, highest;

void page_filter_count(uint64_t start, uint64_t end, int change) {
    if (start < lowest)
        atomic_store_explicit(&lowest, start, memory_order_relaxed);
    if (end > highest)
        atomic_store_explicit(&highest, end, memory_order_relaxed);
    size_t level = 0;
    while (level + 1 < COUNT_OF(page_bits) && (end - start) >> page_bits[level] > MOST_PAGES)
        level++;
    uint64_t first = start >> page_bits[level];
    uint64_t last = (end - 1) >> page_bits[level];
    for (uint64_t page = first; page <= last && page - first < SLOTS; page++) {
        uint32_t count = ranges_in_page[level][page % SLOTS] += (uint32_t)change;
        _Atomic uint64_t *word = &taken[level][page % SLOTS / 64];
        uint64_t bit = UINT64_C(1) << page % 64;
        atomic_store_explicit(word, count ? *word | bit : *word & ~bit, memory_order_relaxed);
    }
}

void page_filter_forget(void) {
    memset(ranges_in_page, 0, sizeof ranges_in_page);
    memset(taken, 0, sizeof taken);
}

struct filter_bounds page_filter_bounds(void) {
    uint64_t low = atomic_load_explicit(&lowest, memory_order_relaxed);
    return (struct filter_bounds){low, atomic_load_explicit(&highest, memory_order_relaxed) - low};
}

bool page_filter_may_hold(uint64_t address) {
    struct filter_bounds bounds = page_filter_bounds();
    if (address - bounds.lowest >= bounds.span)
        return false;
    uint64_t bits = 0;
#pragma GCC unroll 4
    for (size_t level = 0; level < COUNT_OF(page_bits); level++) {
        uint64_t page = address >> page_bits[level];
        bits |= atomic_load_explicit(&taken[level][page % SLOTS / 64], memory_order_relaxed) >>
                page % 64;
    }
    return bits & 1;
}
