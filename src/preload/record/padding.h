/* A kernel's struct has bytes that nothing has set, in which the program's recent addresses linger.
 * They can only make a block look used for a little longer, which does a verdict no harm, but would
 * hide its true last use from the timeline. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A larger struct is a list of tensors, whose slots are set in one launch and not in the next. */
enum { MOST_PADDED_WORDS = 256 };

/* Returns a bit for each of `count` words, up to 64, that is known to be no pointer: it has held
 * something else, now or in an earlier launch. They are the parameter's words from `first` on,
 * which is a multiple of 64. `parameter` is as for use_words. It is thread-safe. */
uint64_t padding_among(uint64_t parameter, const void *bytes, size_t first, size_t count);
