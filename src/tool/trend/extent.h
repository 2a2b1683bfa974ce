/* The size of a pile: which of a site's blocks belong to it, once it is known to rise. */
#pragma once

#include "tool/trend/rise.h"

/* `old` are the site's old blocks, and those from `start` on rose evenly. To those it adds the
 * earlier and the younger ones that are like them. */
struct rise extent_of_pile(struct report *report, const struct lives *lives, struct history row,
                           struct rise old, size_t start);

/* Blocks that have not outlived all others may be a cache's, which add nothing once it is full. So
 * this thins a pile, evenly, to twice what the floor gained in its later half. */
struct rise within_the_floor(struct history row, struct rise pile, struct amount now);
