/* The text of a file, as an editor or a shell saved it: UTF-8, or UTF-16 with its byte order mark.
 */
#pragma once

#include "tool/base/memory.h"

/* Loads a file or a pipe; "-" is standard input. The text is UTF-8 without a mark, ends with a NUL,
 * and is to be freed. Returns 0 or an errno, which is EFBIG for more than `limit` bytes. */
int saved_text_load(struct text *text, const char *path, size_t limit);
