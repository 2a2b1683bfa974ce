/* What changed between two reports: two snapshots of a process, or two runs of a program. Sites
 * match across address randomisation and rebuilds, also when their lines have moved. */
#pragma once

#include "tool/model/model.h"

enum outcome { OUTCOME_NONE, OUTCOME_FIXED, OUTCOME_WORSE, OUTCOME_NEW_LEAK };

/* A site of either report, or of both. */
struct site_change {
    const struct site *before, *after; /* one of them may be NULL */
    struct amount from, to;            /* what is live in each */
    int64_t bytes, count;              /* to, less from */
    size_t stack_count;
    struct amount leaked_from, leaked_to; /* what each report calls a leak */
    enum outcome outcome;                 /* of an entry */
};

/* Both arrays have the most growth first, and the most shrinkage last. */
struct diff {
    /* Its memory, and itself as a report: the sites of `after` and those that are gone, in the
     * order of `changes`, with `bytes_change` and `count_change` set against `before`. */
    struct report *storage;
    const struct report *before, *after;
    bool same_process;
    struct site_change *changes; /* of every site */
    size_t change_count;
    struct site_change *entries; /* the sums of sites that differ only in library frames */
    size_t entry_count;
    size_t grown_count, shrunk_count; /* of the entries */
    bool has_regressed;               /* a leak is new, or worse */
};

/* Both reports must outlive the diff. */
struct diff *diff_new(const struct report *before, const struct report *after);
void diff_free(struct diff *diff);

/* `after` less `before`, kept within the range of the result. */
int64_t difference(uint64_t before, uint64_t after);
