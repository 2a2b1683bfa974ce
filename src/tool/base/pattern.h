/* LeakSanitizer's patterns. */
#pragma once

#include "tool/model/model.h"

/* Whether the pattern occurs anywhere in the text. `*` stands for any run of characters, a leading
 * `^` for the start and a trailing `$` for the end. Elsewhere those two stand for themselves, as
 * Java's names need. Nothing matches an empty text. */
bool pattern_matches(const char *pattern, const char *text);

/* Whether it matches the frame's function, file or module. */
bool pattern_matches_frame(const char *pattern, const struct frame *frame);
