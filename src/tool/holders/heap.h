/* What the words around a pointer say of it, if it came from glibc's malloc. Under another
 * allocator, nothing is a block and nothing has been freed. */
#pragma once

#include "tool/holders/target.h"

/* What was asked of malloc may be up to this much less than a block's size. */
enum { HEAP_SLACK = 24 };

/* The size of the block in use that starts here; or 0. */
uint64_t heap_block_size(struct target *target, uint64_t address);

/* The start of a small block in use that has this address near its start; or 0. It suits the links
 * of a list that lie inside its items. */
uint64_t heap_block_around(struct target *target, uint64_t address);

/* Whether a small block in use starts here with the link that it had while it was free. Then what
 * it has is likely to be its last owner's. */
bool heap_is_unwritten(struct target *target, uint64_t address);

bool heap_is_freed(struct target *target, uint64_t address);
