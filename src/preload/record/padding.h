/* A kernel's struct has bytes that nothing has set, in which old addresses linger. They can only
 * make a block look used, which does a verdict little harm, but would hide its true last use from
 * the timeline. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Like use_words, and tells the timeline which words to doubt. `parameter` is the same number for
 * each launch of one kernel's parameter, and another for any other. It is thread-safe. */
void use_words_of_parameter(uint64_t parameter, const void *bytes, size_t size);
