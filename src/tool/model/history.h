/* What is done to a site's history without judging it. Results live in `report`. */
#pragma once

#include "tool/model/model.h"

/* The history as one row of buckets: the coarse ones, and then the fine ones of its end. */
struct history history_in_one_row(struct report *report, const struct history *history);

/* The history of the sum of `count` histories. Its last values are exact. Its minima and maxima
 * are estimates where buckets of several events overlap in time. */
struct history history_merge(struct report *report, const struct history *parts, size_t count);

/* In one row, as if what was live had never fallen from its highest. */
struct history history_of_tops(struct report *report, const struct history *history);

/* These three are for a history in one row. The first keeps the buckets that end in that time. */
struct history history_between(struct history row, double start, double end);
struct amount history_least(struct history row); /* the greatest amount if it is empty */
uint64_t history_events(struct history row);
