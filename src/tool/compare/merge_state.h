/* What a merge keeps: each stack once, and a few figures for each process that has it. For the
 * files that make and render a merge. */
#pragma once

#include "tool/compare/distribution.h"
#include "tool/compare/merge.h"

#include <uthash.h>

/* One report that was added. */
struct member {
    uint64_t key;
    int rank, pid;
    const char *host;
    double time;
    unsigned number;
    uint64_t live_bytes, peak_bytes, dropped;
    bool is_superseded; /* by a later report of its process */
    bool shares_rank;   /* with another process, as a rank's workers do */
};

/* Indexes into the members. */
struct member_list {
    unsigned *items;
    size_t count;
};

/* One member's part of a site. */
struct share {
    struct amount live;
    uint64_t allocations;
    float bytes_per_second, count_per_second;
    unsigned member;
    enum verdict verdict;
    enum conclusion conclusion;
};

/* A site of any member, with those that differ from it only in library frames. */
struct tally {
    uint64_t key;
    struct site site;
    uint64_t stack_key;
    bool stacks_differ;
    int helper_frames;     /* the user's frames that are inside the one to fix */
    struct tally *held_by; /* whose handles keep its own alive */
    bool is_its_own;       /* some member has not let go of them */
    struct share *shares;
    size_t share_count;
    UT_hash_handle hh;

    /* Conclusions. */
    int index;                /* in the merged report, or NO_SITE */
    bool by_count;            /* it has no size */
    struct distribution live; /* of bytes, or else of handles */
    struct member_list growing;
};

enum note_type { NOTE_ABRUPT, NOTE_DRIVER_GROWS, NOTE_HOST_GROWS, NOTE_BLIND_SPOT, NOTE_FINDING };

/* Something that one member or more have to say. */
struct note {
    uint64_t key;
    enum note_type type;
    const char *text;
    struct finding finding; /* as the first of them has it */
    struct tally *site, *holder;
    struct member_list members;
    UT_hash_handle hh;
};

struct merge {
    struct report *report; /* the result, and the memory of everything here */
    struct member *members;
    size_t member_count;
    struct tally *tallies;
    struct note *notes;

    /* Conclusions. */
    bool is_finished;
    struct member_list current; /* those that count, by rank */
    bool has_non_ranks;         /* some have no rank, or share one */
    struct distribution live;   /* of their live bytes */
    struct tally **sorted;      /* as the report's sites are */
};

void member_list_add(struct merge *merge, struct member_list *list, unsigned member);
