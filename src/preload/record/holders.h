/* What a search for holders needs of the recorder: the live blocks, and a place for what it finds.
 */
#pragma once

#include "preload/record/recorder.h"
#include "shared/path.h"

enum walk_reason {
    WALK_NOT_YET,   /* a script has made its first block, or native code half a pile */
    WALK_FOR_PILE,  /* one has appeared, or doubled */
    WALK_FOR_FLOOR, /* old blocks lie beneath the temporaries that earlier walks saw */
    WALK_FOR_FAILURE,
    WALK_FOR_PEAK, /* the count is then of bytes */
};

/* Called in the allocating thread, outside the lock. `count` is the size of the pile. */
typedef void holders_listener(enum language language, enum walk_reason reason, uint64_t count);

/* A site's language is that of its innermost interpreted frame, if it has one. */
void holders_listen(enum language language, holders_listener *listener);

struct live_block {
    uint64_t start, end, bytes, serial;
    uint64_t shown_bytes; /* the caller's own */
    ledger_ref record, site;
    uint32_t holder;  /* the caller's own; 0 until it is found */
    bool is_guessed;  /* the caller's own */
    uint8_t distance; /* the caller's own */
    bool is_far;      /* only a long chain of untyped pointers leads to it from its holder */
    bool is_ending;   /* it has no holder, but lies in the garbage that a function has left */
    bool is_pooled;
    bool is_suspect;   /* it is one of many at its site */
    bool is_young;     /* its site has replaced blocks that were half as old */
    bool is_temporary; /* one of many young ones on top of a pile: it counts only if it is found */
};

struct live_blocks {
    struct live_block *items; /* in order of address */
    size_t count, mapped_bytes;
    enum language language;
    bool is_partial; /* there was no time for all */
    bool is_at_exit, is_for_peak;
};

/* The handles of one language's sites, without pools' segments. The temporaries that lie on top of
 * a pile are not suspect. With a `since_serial`, all that were made since, and all are suspect. No
 * more are listed than suit a search of `limit_ns`. It does not call malloc, which exit may have
 * interrupted. */
struct live_blocks holders_list_blocks(enum language language, uint64_t since_serial,
                                       uint64_t limit_ns);

/* All of them, for the last search. What that finds in variables is stored as held at exit. */
struct live_blocks holders_list_blocks_at_exit(enum language language, uint64_t limit_ns);
/* All of them, for a search whose results only explain the peak. */
struct live_blocks holders_list_blocks_for_peak(enum language language, uint64_t limit_ns);
void holders_free_blocks(struct live_blocks blocks);

/* The block that holds this address, or has this handle; or NULL. */
struct live_block *holders_find_block(struct live_blocks blocks, uint64_t address);

/* Whether it is a live handle of any sort, listed or not. */
bool holders_is_handle(uint64_t handle);

struct holder_words {
    enum root root;
    const char *path, *detail; /* as in NOTE_KEPT_BY */
    bool lacks_types;          /* debug information would have given more of the path */
    bool is_bare_handle;       /* writing over it releases nothing */
    bool is_in_array;          /* the path ends in a library's array, which has the block */
    bool is_librarys;          /* its root is a local in a library's code */
    bool is_minority;          /* it has a few of a site whose others are lost, and is not named */
    enum cause cause;
    enum contents contents;
    uint32_t bound, length; /* as in struct ledger_note */
};

enum walk_end {
    WALK_STOPPED,    /* it ran out of time or of room, which the report will say */
    WALK_SATISFIED,  /* it may not have looked everywhere for the last few blocks */
    WALK_EXHAUSTIVE, /* a block without a holder has none that a walk can find */
};

/* Stores the result of one walk. What was found of a pile before is kept once most of the pile has
 * gone or is ending, and where a walk that was stopped found less. */
void holders_store(struct live_blocks blocks, enum walk_end end,
                   struct holder_words (*describe)(uint32_t holder, void *context), void *context);

/* For before and after a collection of garbage that the program has asked for, in its thread. */
void holders_count_collection(int change);
