/* Looks inside an instance of a native class that we do not know, such as one of pybind11's or
 * Cython's, for the address of a block. It calls nothing of the class's: it only reads memory. */
#pragma once

#include "preload/holders/types.h"
#include "preload/record/holders.h"

struct opaque_search {
    struct live_blocks blocks;
    int memory; /* /proc/self/mem, through which a bad pointer is only an error; or -1 */
};

/* The greater the `distance`, the likelier it is that the address is only in stale bytes. */
typedef void opaque_visitor(struct live_block *block, unsigned distance, void *context);

/* From this distance on, two or more pointers lie between the instance and the block. */
enum { OPAQUE_FAR = 4 };

/* Calls `visit` with each block that the nearest part of it has which has any. Returns whether it
 * has shown a new route into its class, so that earlier instances are worth another try. */
bool opaque_visit_blocks(const struct opaque_search *search, py_ref object, opaque_visitor *visit,
                         void *context);
