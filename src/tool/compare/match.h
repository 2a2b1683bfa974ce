/* Which site of one report is which of another. */
#pragma once

#include "tool/model/model.h"

/* For each site of `after`, the index of its match in `before`, or NO_SITE. No site is matched
 * twice. The result lives in `storage`. */
const int *match_sites(struct report *storage, const struct report *before,
                       const struct report *after);
