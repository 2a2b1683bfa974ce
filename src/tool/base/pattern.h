/* LeakSanitizer's patterns. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether the pattern occurs anywhere in the text. `*` stands for any run of characters, a leading
 * `^` for the start and a trailing `$` for the end. Elsewhere those two stand for themselves, as
 * Java's names need. Nothing matches an empty text. */
bool pattern_matches(const char *pattern, const char *text);

/* Whether any of a list that ends with NULL does. NULL is an empty list. */
bool matches_any(const char *text, const char *const *patterns);
#define PATTERNS(...) ((const char *const[]){__VA_ARGS__, NULL})
