/* The steps of `judge`, in the order in which they run. */
#pragma once

#include "tool/model/model.h"
#include "tool/trend/trend.h"

/* Gives each site a first owner, by who made it. */
void assign_owners(struct report *report);

/* Gives verdicts, also to sites that only grow when taken together. */
void judge_sites(struct report *report);

/* Adds a finding for each pool that reserves far more than it uses. */
void judge_reserves(struct report *report);

/* For a report since a mark: whether the site holds a first-use cache or a library's workspace. */
bool is_there_for_next_use(struct report *report, const struct site *site);

/* Settles the owners that depend on verdicts, on holders, or on what is kept on purpose. */
void settle_owners(struct report *report);

/* Sets `user_frame`: past a shared helper, to the caller that tells a leak from healthy uses. */
void choose_user_frames(struct report *report);

void judge_footprint(struct report *report);
void estimate_limits(struct report *report);

/* Puts the worst site first. */
void sort_sites(struct report *report);

/* Each adds its findings. */
void find_holds(struct report *report);
void find_patterns(struct report *report);

/* Reads the line to fix of each site that matters, where its file is there and unchanged. */
void quote_sources(struct report *report);
