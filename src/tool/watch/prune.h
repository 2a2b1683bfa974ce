/* Removes the ledgers that kills of whole containers have left, so that a crash loop does not fill
 * their folder. */
#pragma once

#include <stdbool.h>

enum { PRUNE_KEPT_RUNS = 3 };

/* Keeps the ledgers of the newest few runs of each rank, where processes that ran at the same time
 * count as one run, and every ledger whose program is running. In a folder that the user chose,
 * each program has runs of its own, and a file that is no ledger of this version is left alone. */
void prune_ledgers(const char *folder, bool is_users_folder);
