/* Names for hundreds of processes that fit on a line. */
#pragma once

#include "tool/compare/merge_state.h"

/* "rank 3", or "pid 4242 on node7". */
const char *member_name(struct merge *merge, unsigned member);

/* "all 512 ranks", "ranks 3, 8-15" or "12 processes"; "" if none of them counts. */
const char *member_names(struct merge *merge, struct member_list members);

/* "rank 17 (1.2 GiB), rank 3 (900 MiB) and 2 more". */
const char *outlier_names(struct merge *merge, const struct distribution *of, bool is_count);

/* "3, 8-15, 40 and 9 more" for sorted, distinct ranks. */
const char *rank_ranges(struct merge *merge, struct rank_list ranks);
