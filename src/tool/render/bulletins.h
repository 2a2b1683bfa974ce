/* What a service's log gets in place of a report at each interval: one line when a problem first
 * appears, and one each time that a pile has doubled. */
#pragma once

#include "tool/base/key_index.h"
#include "tool/base/memory.h"
#include "tool/model/model.h"

/* What has been said. Zeroed, that is nothing. */
struct bulletins {
    struct key_index subjects;
    uint64_t *sizes; /* by subject, when it was last mentioned */
};

/* The lines for what is new in this report, to be freed. There may be none. */
struct text bulletins_for(struct bulletins *said, const struct report *report);

void bulletins_free(struct bulletins *said);
