/* What is said of a leak, and of a pool. Results are raw bytes that live as long as the report. */
#pragma once

#include "tool/judge/entries.h"

/* The sentences that state a leak. The first starts with "Leak", unless it is a pool's. */
const char *describe_leak(struct report *report, const struct entry *entry);

/* "at train.py:41: `output = model(batch)`", or the place alone. */
const char *say_place_and_source(struct report *report, const struct site *site);

/* What to do about a leak with this holder. */
const char *advise_on_holder(struct report *report, const struct site *site,
                             const struct holder *holder);

/* pool_words.c. Each sets a finding's message and advice. */
void explain_allocation_failure(struct report *report, struct finding *finding);
void explain_reserve(struct report *report, struct finding *finding);
