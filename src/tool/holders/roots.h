/* Where a walk starts: the user's globals, and then the locals of each thread, from its outermost
 * frame. */
#pragma once

#include "tool/holders/walk.h"

/* Reads the types of the globals, so that a walk need not. */
void roots_prepare(struct images *images);

/* Returns whether there were types for all the user's frames, and every thread was seen. */
bool roots_add(struct walk *walk);
