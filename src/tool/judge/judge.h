/* Draws the conclusions of a report. It changes no fact, and writes no sentence. */
#pragma once

#include "tool/model/model.h"

/* For a report from a ledger: gives owners, verdicts and findings, classifies, and puts the worst
 * site first. */
void judge(struct report *report);

/* For a stored report: takes more frames for the user's own (see frame_is_mine), and chooses the
 * lines to fix again. */
void judge_as_mine(struct report *report, const char *patterns);

/* The last step of `judge`: the accounts of the peak and of a failure. It can also give a stored
 * report that has none as much of them as its sites tell. */
void judge_accounts(struct report *report);
