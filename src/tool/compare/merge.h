/* The reports of a job's ranks, or of any set of processes, merged into one: minimum, median and
 * maximum per site, the ranks that stand out, and those that are missing. */
#pragma once

#include "tool/model/model.h"

struct merge;

struct merge *merge_new(void);
void merge_free(struct merge *merge);

/* Copies what it needs: free each report before loading the next. Of several reports of one
 * process, the latest counts. */
void merge_add(struct merge *merge, const struct report *report);

/* Sums each site over the ranks, and gives it its spread. After this no report may be added. */
void merge_finish(struct merge *merge);
