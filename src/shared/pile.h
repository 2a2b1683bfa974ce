/* What counts as a pile, and as using one of its blocks again. The recorder applies this to a block
 * when it is released, and the reporter to one that is live. */
#pragma once

#include "shared/ledger.h"

#include <stdbool.h>
#include <string.h>

enum { PILE_LEAST_ROUNDS = 8 };

enum use { USE_UNKNOWN, USE_NEVER_AGAIN, USE_AGAIN };

static inline uint64_t work_clock(const struct ledger_header *header) {
    return header->turnovers + atomic_load_explicit(&header->commands, memory_order_relaxed);
}

static inline bool ledger_reads_use(const struct ledger_header *header) {
    return atomic_load_explicit(&header->commands, memory_order_relaxed) <
           atomic_load_explicit(&header->reads_until, memory_order_relaxed);
}

/* Events and mappings come with a command, which may only fill a new block. */
static inline bool ledger_release_is_work(enum kind kind) {
    return kind != KIND_EVENT && kind != KIND_MAPPING;
}

/* Whether the site has evicted far more since its last rise than it ever did between two. */
static inline bool pile_is_recycling(const struct ledger_pile *pile) {
    return pile->evicted - pile->evicted_at_top > 2 * (pile->most_evicted + 1);
}

/* The most temporaries that a site has had above its floor. */
static inline uint64_t pile_depth_of_teeth(const struct ledger_pile *pile) {
    return pile->teeth.top_count - pile->teeth.highest.count;
}

static inline bool teeth_keep_half_the_pace(const struct ledger_teeth *teeth,
                                            struct ledger_floor_mark since) {
    struct ledger_floor_mark middle = teeth->marks[1];
    return 2 * (teeth->highest.count - middle.highest) * (middle.age - since.age) >=
           (middle.highest - since.highest) * (teeth->age - middle.age);
}

/* Whether the floor has not slowed down much. A pile may outlast a quicker rise at the start, such
 * as that of a small cache. */
static inline bool teeth_keep_rising(const struct ledger_teeth *teeth) {
    return teeth->marks[2].age &&
           (teeth_keep_half_the_pace(teeth, (struct ledger_floor_mark){0, teeth->first_floor}) ||
            (teeth_keep_half_the_pace(teeth, teeth->marks[2]) &&
             teeth->highest.count - teeth->marks[1].highest >= 2 * (uint64_t)PILE_LEAST_ROUNDS));
}

/* Whether its top is the tip of one in a long row of teeth. */
static inline bool pile_ends_in_teeth(const struct ledger_pile *pile) {
    return pile->tooth_count >= PILE_LEAST_ROUNDS && teeth_keep_rising(&pile->teeth) &&
           pile->top_count - pile->teeth.top_count <= pile_depth_of_teeth(pile);
}

/* Once the floor has risen far beyond the depth of a tooth, it is a pile like any other. */
static inline bool pile_is_sawtooth(const struct ledger_pile *pile) {
    return pile_ends_in_teeth(pile) && !pile_is_recycling(pile) &&
           (pile->teeth.highest.count - pile->teeth.first_floor) / 4 <= pile_depth_of_teeth(pile);
}

/* Whether a block may be one of a sawtooth's temporaries, which say nothing of its floor. */
static inline bool pile_has_in_a_tooth(const struct ledger_pile *pile, uint64_t serial) {
    return pile_is_sawtooth(pile) && serial >= pile->teeth.ageing_serial;
}

/* "Again" is well after the round that made the block, so a loop that reads its last few results
 * still leaks the rest: a quarter of the pile later, or when the pile was complete. */
static inline enum use use_of(const struct ledger_header *header, const struct ledger_site *site,
                              const struct ledger_record *record) {
    if (!(record->flags & (RECORD_WATCHED | RECORD_SETTLED)) ||
        pile_has_in_a_tooth(&site->pile, record->serial))
        return USE_UNKNOWN;
    uint32_t age = record->used_round - record->born_round;
    uint32_t rounds = site->pile.rounds;
    if (record->flags & RECORD_SETTLED ||
        (age >= 2 && (age >= rounds / 4 || record->used_round == rounds)))
        return USE_AGAIN;
    /* The host reads some memory without a command. OpenCL's buffers it has to map first. */
    bool is_in_sight = site->key.kind == KIND_BUFFER || site->key.kind == KIND_IMAGE ||
                       site->key.memory == MEMORY_DEVICE ||
                       (site->key.memory == MEMORY_POOLED && !(site->key.flags & SITE_ON_HOST));
    return is_in_sight && ledger_reads_use(header) && record->serial > header->unseen_serial
               ? USE_NEVER_AGAIN
               : USE_UNKNOWN;
}

/* Whether a Python file's name is that of code made at run time, such as a notebook's cell. A pile
 * that such code makes is spread over as many stacks as there are cells. */
static inline bool script_is_generated(const char *file, size_t length) {
    return (length && file[0] == '<' && !memmem(file, length, "frozen", strlen("frozen"))) ||
           memmem(file, length, "/ipykernel_", strlen("/ipykernel_"));
}
