/* The reports of a job's ranks, or of any set of processes, merged into one: minimum, median and
 * maximum per site, the ranks that stand out, and those that are missing. */
#pragma once

#include "tool/model/model.h"
#include "tool/render/render.h"

struct merge;

struct merge *merge_new(void);
void merge_free(struct merge *merge);

/* Copies what it needs: free each report before loading the next. Of several reports of one
 * process, the latest counts. */
void merge_add(struct merge *merge, const struct report *report);

/* After either of these two, no report may be added. */
void merge_render_text(FILE *out, struct merge *merge, struct text_style style);

/* The merge as a report, for any other renderer: each site is summed over the ranks, and carries
 * its spread. It lives as long as the merge. */
const struct report *merge_as_report(struct merge *merge);
