/* The analyses: pure functions of the model. */
#pragma once

#include "tool/model/model.h"

/* Draws every conclusion for a report that holds only the facts of a ledger: marks the user's
 * frames, names calls as the user wrote them, merges the sites that read alike, drops those that
 * never allocated, gives verdicts and findings, and puts the worst site first. */
void analyse(struct report *report);

/* Only the first of those steps: for a stored report that has no `is_user` or `user_frame`. */
void analysis_mark_user_frames(struct report *report);

/* Fills in the totals (all but the peak and `dropped`) and the diagnosis. Call it after
 * suppressions are applied, and again when they change. It also serves a report read from JSON. */
void analysis_summarise(struct report *report);

/* Whether the report shows something wrong, or could not see: what a quiet run still prints. */
bool report_needs_attention(const struct report *report);

/* What tells this site from others across snapshots, address randomisation and rebuilds. */
uint64_t site_identity(const struct site *site);
