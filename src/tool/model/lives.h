/* What is done to the lifetimes of a site's blocks without judging them. */
#pragma once

#include "tool/model/model.h"

/* The oldest comes first. */
int lifetimes_compare(const void *left_item, const void *right_item);
void lifetimes_sort(struct lifetime *items, size_t count);
struct amount lifetimes_sum(const struct lifetime *items, size_t count);
uint64_t count_live(const struct lifetime *blocks, size_t count);

/* At how many readings of the work clock these were born. */
uint64_t count_rounds(const struct lifetime *blocks, size_t count);

/* The same, but blocks that came in under a quarter of the usual gap count once. */
uint64_t count_bursts(const struct lifetime *blocks, size_t count);

/* Whether enough for a pile were released one by one, by the time of another site's birth at the
 * work `until`. */
bool lives_ended_in_turn(const struct lives *lives, uint64_t until);

/* The lives of these sites, as if one had made all their blocks. */
struct lives lives_of_all(struct report *report, const int *members, size_t count);

/* Joins lifetimes that are alike, so that some hundreds stand for any number. */
void lives_condense(struct lives *lives);
