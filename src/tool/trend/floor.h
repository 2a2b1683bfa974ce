/* What a site's history says of its floor. A `row` is in one row, and ends at the last birth. Its
 * clock is its own events. */
#pragma once

#include "tool/trend/rise.h"

enum { SLICES = 8 };

/* `floors` are those at the ends of the slices. */
bool keeps_rising(const uint64_t floors[SLICES + 1]);

/* A block that is released just before a larger one takes its place never raises the floor. */
enum measure { COUNT, BYTES, BYTES_WHILE_ANY };

/* How far the floor rose, if it kept rising; or 0. The rise must take at least half of the events,
 * or the last of several epochs would be one. */
uint64_t gain_of_floor(struct history row, enum measure measure);

/* Whether its last third went well above all that came before, in count or in bytes. Beside a full
 * window a leak is a small part of the whole, but each quarter adds more than the floor ever fell.
 */
bool has_new_top(struct history row, struct amount now);

enum precedent { IS_USUAL, FOLLOWS_ITS_LIKE, FOLLOWS_A_BURST };

/* One earlier pile does not show that the line releases every one, unless this one is its equal. It
 * says nothing at all of blocks that come far more slowly, or are far larger. */
enum precedent precedent_of(struct history row, const struct lives *lives, struct amount now,
                            uint64_t span);

/* Whether the least bytes that were live kept rising, over most of this history. */
bool floor_of_bytes_rises(struct report *report, const struct history *history);
