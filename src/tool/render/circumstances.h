/* What else is known of a pile: that it is shared with another process, that threads left it, or
 * that it comes with graphs. Each gives whole sentences, or "". */
#pragma once

#include "tool/judge/entries.h"

const char *say_circumstances(struct report *report, const struct entry *entry);

/* Where those call for other advice than its holder does. */
const char *advise_on_circumstances(const struct site *site);
