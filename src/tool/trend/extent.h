/* The size of a pile: which of a site's blocks belong to it, once it is known to rise. */
#pragma once

#include "tool/trend/rise.h"

/* `old` are the site's old blocks, and those from `start` on rose evenly. To those it adds the
 * earlier and the younger ones that are like them. */
struct rise extent_of_pile(struct report *report, const struct lives *lives, struct history row,
                           struct rise old, size_t start);

/* How much of a pile's later half, by work, went to raise the floor to `now`. The rest took the
 * place of other blocks, as those of a full cache do. */
double share_of_floor(struct history row, struct rise pile, struct amount now);

/* Thins a pile, evenly, to that share. The blocks that stay were used as most were. */
struct rise within_the_floor(struct history row, struct rise pile, struct amount now);
