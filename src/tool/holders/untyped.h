/* Where types end, any word that starts a block of the heap is taken for a pointer. That shows only
 * that a handle can be reached, and not what keeps it. */
#pragma once

#include "tool/holders/walk.h"

/* Follows the walk's leads, within a budget. Returns whether it is sure to have missed nothing.
 *
 * `newest` is the block that is just being made, or NULL. The program does not have it yet, so a
 * branch that finds it beyond its first block has strayed into the driver, and counts for nothing.
 */
bool untyped_follow_leads(struct walk *walk, const struct native_block *newest);
