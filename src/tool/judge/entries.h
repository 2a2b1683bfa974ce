/* Sites as a reader counts them. Those that differ only in their library frames make one entry, and
 * so do the many stacks of a thin leak at one line, and leaks that have one holder. */
#pragma once

#include "tool/judge/classify.h"
#include "tool/model/model.h"

struct entry {
    const struct site *site; /* the worst of them */
    const int *members;
    size_t member_count;
    enum standing standing;
    struct amount live; /* without what is kept on purpose, unless it all is */
    struct amount size; /* that; or for a pile, all that it kept, whether or not it was freed */
    struct pile pile;
    int64_t driver_bytes;
    const struct site *companion; /* the most numerous of what goes with each block; or NULL */
    uint64_t held_bytes;          /* what it keeps alive at other sites */
    struct trend trend;           /* that of `site`, with the rates of all */
    bool release_failed;          /* for all that is live at `site` */
    const struct finding *freed_at_shutdown; /* of `site`, or NULL */
};

struct entries {
    struct entry *items;
    size_t count;
};

/* Worst first. A site that is merely held has no entry: it belongs to that of its holder. Nor has
 * one that is suppressed, or where nothing is live and nothing grew. */
struct entries entries_of(struct report *arena, const struct report *report);

/* What to do about it. Where its release failed, it is for that finding to say. */
const char *entry_advice(const struct entry *entry);
