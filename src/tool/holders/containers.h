/* The classes of libstdc++ and libc++ whose members do not say what they own. */
#pragma once

#include "tool/holders/walk.h"

/* Returns false if there is no rule for this class. */
bool containers_walk(struct walk *walk, struct type *type, uint64_t address, struct place place);
