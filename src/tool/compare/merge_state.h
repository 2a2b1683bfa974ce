/* What a merge keeps: each stack once, and a few figures for each process that has it. For the
 * files of the merge alone. */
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
};

/* A site of any member, with those that differ from it only in library frames. */
struct tally {
    uint64_t key;
    struct site site;
    uint64_t stack_key;
    bool stacks_differ;
    int helper_frames; /* the user's frames that are inside the one to fix */
    struct share *shares;
    size_t share_count;
    UT_hash_handle hh;

    /* Conclusions. */
    int index;                /* in the merged report, or NO_SITE */
    bool by_count;            /* it has no size */
    struct distribution live; /* of bytes, or else of handles */
    struct member_list growing;
};

enum note_type { NOTE_DIAGNOSIS, NOTE_BLIND_SPOT, NOTE_FINDING };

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
    const char *noun;           /* what they are: "ranks" or "processes" */
    struct tally **sorted;      /* as the report's sites are */
};

void member_list_add(struct merge *merge, struct member_list *list, unsigned member);

/* Draws the conclusions, once. */
void merge_finish(struct merge *merge);

/* "rank 3", or "pid 4242 on node7". */
const char *member_name(struct merge *merge, unsigned member);

/* "all 512 ranks", "ranks 3, 8-15" or "12 processes"; "" if none of them counts. */
const char *member_names(struct merge *merge, struct member_list members);

/* "rank 17 (1.2 GiB), rank 3 (900 MiB) and 2 more". */
const char *outlier_names(struct merge *merge, const struct distribution *of, bool is_count);

/* "3, 8-15, 40 and 9 more" for sorted, distinct ranks. */
const char *rank_ranges(struct merge *merge, struct rank_list ranks);
