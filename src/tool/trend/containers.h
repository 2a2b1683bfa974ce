/* One stack may fill both a cache and a leak. Where a search has told which container has each
 * block, each container is asked by itself whether it rose. */
#pragma once

#include "tool/trend/rise.h"

/* The pile that is left without the blocks of the healthy containers. It has no blocks unless one
 * container is healthy and another piles up. */
struct rise rise_among_containers(struct report *report, const struct lives *lives,
                                  const struct history *history);
