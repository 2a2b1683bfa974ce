/* What the files on use share. All of it is for under the recorder's lock, unless it says
 * otherwise. Wrappers include use.h. */
#pragma once

#include "preload/record/range_tree.h"
#include "preload/record/state.h"
#include "preload/record/use.h"

static inline struct ledger_site *site_of_record(const struct ledger_record *record) {
    return ledger_at(record->site);
}

/* Whether the functions of use.h may take the lock. */
static inline bool may_record(void) {
    return recorder_is_started() && !inside_recorder;
}

/* When a use of what was made at `born` is next worth noting. Its last use is then known to within
 * a sixteenth of its age. */
static inline uint64_t use_next_due(uint64_t born) {
    uint64_t now = work_clock(ledger);
    return now + (now > born ? (now - born) / 16 : 0);
}

/* watch.c. The blocks that are watched by their addresses. */
extern struct range_tree watched_blocks;
struct range range_of(const struct ledger_record *record);
void note_use_of(struct ledger_record *record);
extern bool is_in_replay; /* so the use stands for later ones too, which are not all noted */

/* Virtual memory that is shared, or is a pool's, no longer goes by its address. */
void use_forget_mapping(struct ledger_record *record);

/* use.c. The first returns the work up to which another use there would tell nothing new. */
uint64_t note_use_at(uint64_t address);
void note_use_of_object(struct key object);

/* tables.c. Pinned and managed memory, which the host can fill with addresses unseen. */
void tables_add(struct ledger_record *record);
void tables_remove(struct ledger_record *record);
uint64_t tables_look_at(uint64_t address); /* for when a command names it; as note_use_at */
void tables_forget(void);

/* followed.c. Handles without a size. */
void followed_add(const struct ledger_record *record);
void followed_remove(const struct ledger_record *record);
void followed_look_up(struct key key);
void followed_forget(void);

/* shares.c. The first is for a block that is now watched; the second for a record that ends. */
void shares_note_watch(struct ledger_record *record);
void shares_note_death(struct ledger_record *record);
void shares_forget(void);

/* replays.c */
void replays_forget(void);
