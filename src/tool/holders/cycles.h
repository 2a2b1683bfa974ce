/* Finds objects that only a cycle of libstdc++'s shared_ptr keeps alive.
 *
 * Their control blocks are found in the heap by their tables of virtual functions. An object is
 * garbage if each of the references that its control block counts comes from other garbage. A
 * reference that is missed can only hide a cycle. */
#pragma once

#include "tool/holders/walk.h"

/* Adds a hit for each handle in such an object. Its path is only a root, whose name is that of a
 * class in the cycle, and whose function is the packed path that leads back to it. */
void cycles_find(struct walk *walk);
