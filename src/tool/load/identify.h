/* The last step of loading a ledger: from the recorder's sites, which are told apart by addresses,
 * to sites as the user wrote them. */
#pragma once

#include "tool/model/model.h"

/* Marks the user's frames, names each call and its maker from the stack, makes one site of each
 * library's handle, merges the sites that read alike, and sums the totals. */
void identify_sites(struct report *report);

/* Its steps. `handle_frames` has, for each site, the frame of the call that made a library's
 * handle, or -1. Pieces that go into a handle are left with no allocations, and the merge drops
 * such sites. */
void gather_handles(struct report *report, const int *handle_frames);
void merge_sites(struct report *report);
void name_pool_site(struct report *report, struct site *site);
void sum_pools(struct report *report);
