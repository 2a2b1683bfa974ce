/* The words for an account of the peak, or of a failure. Results live as long as `arena`. */
#pragma once

#include "tool/model/model.h"

/* "activations kept for backward()" */
const char *say_category(enum category category);

/* "model.encoder", "cudaMalloc at a.c:3 in f < a.c:9", or both; or "". */
const char *say_item(struct report *arena, const struct report *report, enum category category,
                     const struct account_item *item);

/* "[8, 64, 4000] float32 from model.lm_head, kept by logits" */
const char *say_large_block(struct report *arena, const struct report *report,
                            const struct large_block *block);

/* Sentences: what was idle, and what would come of releasing it. */
const char *say_saving(struct report *arena, const struct report *report,
                       const struct account *account, const struct saving *saving);

/* A sentence on how much of the peak was idle; or "". */
const char *say_idle(struct report *arena, const struct report *report);

/* For a report with the account of a failure: a sentence on what refused the memory, or "". */
const char *say_limit_hit(struct report *report);

/* Likewise: what held the memory, what refused more, and what to change. */
const char *say_why_it_failed(struct report *report);
