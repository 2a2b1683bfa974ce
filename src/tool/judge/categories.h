/* Says what a site's memory is, in the user's terms, and whose. */
#pragma once

#include "tool/model/model.h"

struct portion {
    enum category category;
    const char *holder; /* its path, or the name of a library; or "" */
    struct amount held;
};

enum { MOST_PORTIONS = 16 };

/* Splits what a site had at some moment. The portions add up to `whole`, and the largest is first.
 * Returns how many there are. */
size_t portions_of(const struct report *report, const struct site *site, struct amount whole,
                   struct portion portions[MOST_PORTIONS]);

/* Which of its site's portions a large block is in, unless its own release says more. */
struct portion portion_of_span(const struct report *report, const struct span *span,
                               const struct portion *portions, size_t count);

/* The path by which a search last found that very block; or "". */
const char *holder_of_span(const struct report *report, const struct span *span);

/* The same for all that the user takes as one thing: a holder's, or else a line's. */
uint64_t key_of_portion(const struct site *site, const struct portion *portion);
