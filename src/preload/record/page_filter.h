/* Tells quickly, and without the lock, that an address lies in none of a set of ranges. Changes are
 * made under the recorder's lock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* `change` is 1 to add the range, and -1 to take out one that was added. */
void page_filter_count(uint64_t start, uint64_t end, int change);
void page_filter_forget(void);

/* Every range lies within these. Test a run of words against them first. */
struct filter_bounds {
    uint64_t lowest, span;
};

struct filter_bounds page_filter_bounds(void);

/* A bit for each of up to 64 words that may lie within the bounds. They need not be aligned. */
uint64_t page_filter_near(const void *words, size_t count);

bool page_filter_may_hold(uint64_t address);

/* A loop names the same few addresses in launch after launch. One that has been looked up is muted
 * until the work clock reads `until`, or a range is added around it. Asking needs no lock. */
void page_filter_mute(uint64_t address, uint64_t until);
bool page_filter_is_muted(uint64_t address, uint64_t work);
