/* Tells quickly, and without the lock, that an address lies in none of a set of ranges. Changes are
 * made under the recorder's lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `change` is 1 to add the range, and -1 to take out one that was added. */
void page_filter_count(uint64_t start, uint64_t end, int change);
void page_filter_forget(void);

/* How many ranges have ever been added. */
uint64_t page_filter_additions(void);

/* Every range lies within these. Test a run of words against them first. */
struct filter_bounds {
    uint64_t lowest, span;
};

struct filter_bounds page_filter_bounds(void);

bool page_filter_may_hold(uint64_t address);
