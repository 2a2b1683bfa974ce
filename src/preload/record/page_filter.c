#include "preload/record/page_filter.h"

#include "preload/base/compiler.h"

#include <stdatomic.h>
#include <string.h>

enum { SLOTS = 1 << 17, MOST_PAGES = 32 /* of a range, but at the coarsest level */ };

/* A pool packs small blocks closely, so a range is counted at the finest level that suits it. There
 * are enough slots that a long pile of those leaves most of them free. Each page of memory that a
 * launch reads costs it a miss, so every range is also counted in a small table that is read first.
 */
enum level { FINE, MEDIUM, COARSE, FIRST, LEVELS };
enum { FIRST_SLOTS = 1 << 13 };
static const int page_bits[LEVELS] = {9, 15, 21, 21};

static uint32_t ranges_in_page[FIRST * SLOTS + FIRST_SLOTS];

/* A bit for each count that is not 0. Only these are read without the lock. */
static _Atomic uint64_t taken[FIRST * SLOTS / 64];
READ_MOSTLY static _Atomic uint64_t taken_first[FIRST_SLOTS / 64];
READ_MOSTLY static _Atomic uint64_t lowest = UINT64_MAX, highest, additions;

static size_t slots_of(enum level level) {
    return level == FIRST ? FIRST_SLOTS : SLOTS;
}

static size_t slot_of(enum level level, uint64_t page) {
    return (size_t)level * SLOTS + (page & (slots_of(level) - 1));
}

static _Atomic uint64_t *bits_around(size_t slot) {
    return slot / 64 < COUNT_OF(taken) ? &taken[slot / 64]
                                       : &taken_first[slot / 64 - COUNT_OF(taken)];
}

static void count_pages(enum level level, uint64_t start, uint64_t end, int change) {
    uint64_t first = start >> page_bits[level];
    uint64_t last = (end - 1) >> page_bits[level];
    for (uint64_t page = first; page <= last && page - first < slots_of(level); page++) {
        size_t slot = slot_of(level, page);
        uint32_t count = ranges_in_page[slot] += (uint32_t)change;
        _Atomic uint64_t *word = bits_around(slot);
        uint64_t bit = UINT64_C(1) << slot % 64;
        atomic_store_explicit(word, count ? *word | bit : *word & ~bit, memory_order_relaxed);
    }
}

void page_filter_count(uint64_t start, uint64_t end, int change) {
    if (start < lowest)
        atomic_store_explicit(&lowest, start, memory_order_relaxed);
    if (end > highest)
        atomic_store_explicit(&highest, end, memory_order_relaxed);
    atomic_store_explicit(&additions, additions + (change > 0), memory_order_relaxed);
    enum level level = FINE;
    while (level < COARSE && (end - start) >> page_bits[level] > MOST_PAGES)
        level++;
    count_pages(level, start, end, change);
    count_pages(FIRST, start, end, change);
}

/* Most pages of the counts have never been touched, and stay so. */
void page_filter_forget(void) {
    for (size_t slot = 0; slot < COUNT_OF(ranges_in_page); slot += 64)
        if (*bits_around(slot)) {
            memset(&ranges_in_page[slot], 0, 64 * sizeof *ranges_in_page);
            *bits_around(slot) = 0;
        }
}

uint64_t page_filter_additions(void) {
    return atomic_load_explicit(&additions, memory_order_relaxed);
}

struct filter_bounds page_filter_bounds(void) {
    uint64_t low = atomic_load_explicit(&lowest, memory_order_relaxed);
    return (struct filter_bounds){low, atomic_load_explicit(&highest, memory_order_relaxed) - low};
}

static bool is_taken(enum level level, uint64_t address) {
    size_t slot = slot_of(level, address >> page_bits[level]);
    return atomic_load_explicit(bits_around(slot), memory_order_relaxed) >> slot % 64 & 1;
}

bool page_filter_may_hold(uint64_t address) {
    struct filter_bounds bounds = page_filter_bounds();
    return address - bounds.lowest < bounds.span && is_taken(FIRST, address) &&
           (is_taken(COARSE, address) || is_taken(MEDIUM, address) || is_taken(FINE, address));
}
