#include "preload/record/page_filter.h"

#include "preload/base/compiler.h"

#include <stdatomic.h>
#include <string.h>

enum { SLOTS = 1 << 17, MOST_PAGES = 32 /* of a range, but at the coarsest level */ };

/* A pool packs small blocks closely, so a range is counted at the finest level that suits it. There
 * are enough slots that a long pile of those leaves most of them free. */
static const int page_bits[] = {9, 15, 21};
static uint32_t ranges_in_page[COUNT_OF(page_bits)][SLOTS];

/* A bit for each count that is not 0. Only these are read without the lock. */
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

/* Most pages of the counts have never been touched, and stay so. */
void page_filter_forget(void) {
    for (size_t level = 0; level < COUNT_OF(page_bits); level++)
        for (size_t word = 0; word < SLOTS / 64; word++)
            if (taken[level][word]) {
                memset(&ranges_in_page[level][word * 64], 0, 64 * sizeof **ranges_in_page);
                taken[level][word] = 0;
            }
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
