/* Removes the ledgers that kills of whole containers have left, so that a crash loop does not fill
 * their folder. */
#pragma once

enum { PRUNE_KEPT_RUNS = 3 };

/* Keeps the ledgers of the newest few runs of each program and rank, where processes that ran at
 * the same time count as one run, and every ledger whose program is running. A file that is no
 * ledger of this version is left alone. */
void prune_ledgers(const char *folder);
