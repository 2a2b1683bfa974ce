/* The steps of `analyse` and `analysis_summarise`, in the order in which they run. */
#pragma once

#include "tool/load/stacks.h"
#include "tool/model/model.h"
#include "tool/trend/trend.h"

/* Names a site's call as the user wrote it, and gives it a first owner. */
void attribute_site(struct site *site, struct stack_reading reading);

/* Makes one site of the pieces of each library handle. `handle_frames` has, for each site, the
 * frame of the call that made the handle, or -1. The other pieces are left with no allocations. */
void gather_handles(struct report *report, const int *handle_frames);

/* Merges the sites that have the same identity, and drops those with no allocations. */
void merge_sites(struct report *report);

/* Gives verdicts, also to sites that only grow when taken together. */
void judge_sites(struct report *report, const struct workload *workload);

/* Settles the owners that depend on verdicts, on holders, or on what is kept on purpose. */
void settle_owners(struct report *report);

/* Sets `user_frame`: past a shared helper, to the caller that tells a leak from healthy uses. */
void choose_user_frames(struct report *report);

void judge_footprint(struct report *report);
void estimate_limits(struct report *report);

/* Puts the worst site first. */
void sort_sites(struct report *report);

/* Each adds its findings, with their messages. */
void find_holds(struct report *report);
void find_patterns(struct report *report, const struct workload *workload);

/* Gives a message to the failures that the recorder saw. */
void explain_failures(struct report *report);

void write_diagnosis(struct report *report);
