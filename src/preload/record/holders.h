/* What a search for holders needs of the recorder: the live blocks, and a place for what it finds.
 */
#pragma once

#include "preload/record/recorder.h"

enum walk_reason {
    WALK_NOT_YET,  /* a script has made its first block */
    WALK_FOR_PILE, /* one has appeared, or doubled */
    WALK_FOR_FAILURE,
};

/* `listener` is called in the allocating thread, outside the lock, and must not wait. `count` is
 * the size of the pile. */
void holders_listen(void (*listener)(enum walk_reason reason, uint64_t count));

struct live_block {
    uint64_t start, end, bytes;
    uint64_t shown_bytes; /* the caller's own */
    ledger_ref site;
    uint32_t holder; /* the caller's own; 0 until it is found */
    bool is_suspect; /* it is one of many at its site */
    bool is_young;   /* its site has replaced blocks that were half as old */
};

struct live_blocks {
    struct live_block *items; /* in order of address */
    size_t count, mapped_bytes;
    bool is_partial; /* there was no time for all */
};

/* It does not call malloc, which exit may have interrupted. Those that scripts made, without pools'
 * segments; or else those that native code made, with or without a size. With a `since_serial`,
 * only those made since, and all are suspect. No more are listed than suit a search of `limit_ns`.
 */
struct live_blocks holders_list_blocks(bool of_scripts, uint64_t since_serial, uint64_t limit_ns);
void holders_free_blocks(struct live_blocks blocks);

/* The block that holds this address, or has this handle; or NULL. */
struct live_block *holders_find_block(struct live_blocks blocks, uint64_t address);

struct holder_words {
    const char *path, *detail; /* as in NOTE_KEPT_BY */
    enum cause cause;
    uint32_t bound, length; /* as in struct ledger_note */
};

enum walk_end {
    WALK_STOPPED,    /* it ran out of time or of room, which the report will say */
    WALK_SATISFIED,  /* it may not have looked everywhere for the last few blocks */
    WALK_EXHAUSTIVE, /* a block without a holder has none that a walk can find */
};

/* Stores the result of one walk. What was found of a pile before is kept once most of the pile has
 * gone, and where a walk that was stopped found less. */
void holders_store(struct live_blocks blocks, enum walk_end end,
                   struct holder_words (*describe)(uint32_t holder, void *context), void *context);
