/* Reads a stack: which frames are the user's, which call they wrote, and which library made it. */
#pragma once

#include "tool/base/key_index.h"
#include "tool/known/libraries.h"
#include "tool/model/model.h"

/* Remembers the facts of the frames that it has seen. Start it zeroed but for `report`, and end it
 * with key_index_free(&reader.seen). */
struct stack_reader {
    struct report *report;
    struct key_index seen;
    struct frame_facts *facts;
};

/* What lies between the driver and the user's innermost frame. */
struct stack_reading {
    const char *runtime_call;    /* as the user wrote it, such as "cudaMallocHost"; or NULL */
    const struct library *maker; /* the one that decides its lifetime; or NULL */
    bool in_pool;                /* of the maker */
    int handle_frame;            /* the outermost call that makes a library's handle, or -1 */
};

/* Also sets `is_user` in each frame. */
struct stack_reading read_stack(struct stack_reader *reader, struct stack *stack);
