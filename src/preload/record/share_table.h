/* The table in which a user's processes tell each other what has become of the memory that they
 * share. It is one file beside their ledgers, which lasts while any of them has it mapped. An entry
 * may be lost to a newer one, and any process may write to it, so nothing in it is trusted for
 * more than a sentence. Call with the recorder's lock held. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct share {
    _Atomic uint32_t id;
    _Atomic int32_t exporter, importer; /* their pids; the second is the latest, or 0 */
    _Atomic int32_t mappings;
    _Atomic uint32_t is_freed;
    _Atomic uint64_t changed_ns; /* CLOCK_MONOTONIC: when it was made, opened or closed */
};

/* NULL if there is none, or no table. */
struct share *share_find(uint32_t id);
struct share *share_add(uint32_t id);

/* For the end of the process. The last to leave removes the file. */
void share_table_leave(void);
void share_table_forget(void);
