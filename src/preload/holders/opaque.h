/* Looks inside an instance of a native class that we do not know, such as one of pybind11's or
 * Cython's, for the address of a block. It calls nothing of the class's: it only reads memory. */
#pragma once

#include "preload/holders/types.h"
#include "preload/record/holders.h"

struct opaque_search {
    struct live_blocks blocks;
    int memory; /* /proc/self/mem, through which a bad pointer is only an error; or -1 */
};

/* Calls `visit` with each block that the nearest part of it has which has any. */
void opaque_visit_blocks(const struct opaque_search *search, py_ref object,
                         void (*visit)(struct live_block *block, void *context), void *context);
