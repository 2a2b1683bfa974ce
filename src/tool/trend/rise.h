/* The judge's first question: did the floor keep rising, and which blocks raised it?
 * docs/verdicts.md explains the method. These are pure functions, and accept any figures. */
#pragma once

#include "tool/model/lives.h"

enum { SET_UP_SHARE = 16 }; /* so much of a stretch of work may be its set-up */

/* The least like a leak is first. */
enum shape {
    SHAPE_FLAT,
    SHAPE_FELL_BACK,  /* it was far higher once, and has gone on without those blocks */
    SHAPE_IN_ONE_GO,  /* many blocks, with next to no work between */
    SHAPE_FEW_ROUNDS, /* too few for a pile, with work between */
    SHAPE_SWELLS,     /* its blocks are replaced by ever larger ones */
    SHAPE_TURNS_OVER, /* the floor rises, though no block stays */
    SHAPE_PILES_UP,
};

struct rise {
    enum shape shape;
    bool is_slowing;         /* it rose ever more slowly, as a cache does that fills */
    bool is_repeat;          /* its line has once released a pile that came like it */
    bool is_estimate;        /* of how many of the newest blocks belong to it */
    struct lifetime *blocks; /* the oldest first */
    size_t count;
};

struct rise rise_of(struct report *report, const struct lives *lives,
                    const struct history *history);

/* A block is old once it has outlived every block that the site has replaced, of which the longest
 * lived so long. Temporaries, bursts and windows never get old. This is the last such birth. */
uint64_t old_until(const struct lives *lives, uint64_t longest);

/* The pile that the blocks up to the birth `end` make, with the later ones that are like them. It
 * has no blocks if they did not keep rising. `row` is the history up to the last birth. */
struct rise pile_of_old_blocks(struct report *report, const struct lives *lives, struct history row,
                               uint64_t end);

/* The longest pause of a pile that comes in stretches of about one size; otherwise 0. Such a pile
 * is not slowing down, however much work lies between them. */
uint64_t pause_between_epochs(struct rise rise);

/* A result may stay until the next one is whole, and be released then. If both were read, this is
 * the later one alone; otherwise, the whole rise. */
struct rise without_previous_result(struct rise rise);

enum use { USE_UNKNOWN, USE_STALE, USE_AGAIN };

/* The third question, of one block and of a pile. `end` is when the rise ended. */
enum use use_of_block(const struct lifetime *block, uint64_t end);
enum use use_of_pile(const struct lifetime *blocks, size_t count, uint64_t end);

/* Of one block of a stale pile that rose from `start`. A loop that reads its last few results
 * uses the newest in the later half of their lives, but not again. */
bool was_used_again(const struct lifetime *block, uint64_t start, uint64_t end);

/* Blocks stay in these, and come with work between. */
static inline bool shape_keeps_blocks(enum shape shape) {
    return shape == SHAPE_FEW_ROUNDS || shape == SHAPE_PILES_UP;
}

/* No block stays in these, so the rise is older than its blocks are. */
static inline bool shape_replaces_blocks(enum shape shape) {
    return shape == SHAPE_SWELLS || shape == SHAPE_TURNS_OVER;
}

/* Handles without a size go by their number. */
static inline uint64_t weight_of(struct amount amount) {
    return amount.bytes + amount.count;
}

static inline uint64_t bytes_of_each(const struct lifetime *blocks) {
    return blocks->size.bytes / blocks->size.count;
}

static inline size_t born_by(struct rise old, uint64_t work) {
    size_t count = 0;
    while (count < old.count && old.blocks[count].born <= work)
        count++;
    return count;
}

/* The index of the newest of those, or 0 if there is none. */
static inline size_t last_born_by(struct rise old, uint64_t work) {
    size_t count = born_by(old, work);
    return count ? count - 1 : 0;
}

static inline uint64_t floor_at(struct rise old, uint64_t work) {
    return lifetimes_sum(old.blocks, born_by(old, work)).count;
}

static inline struct rise all_blocks(const struct lives *lives, enum shape shape) {
    return (struct rise){shape, .blocks = lives->items, .count = lives->count};
}

static inline struct rise from_block(struct rise rise, size_t first) {
    return (struct rise){.blocks = rise.blocks + first, .count = rise.count - first};
}
