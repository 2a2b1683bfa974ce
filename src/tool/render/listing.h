/* What the texts of a diff and of a merge have in common. */
#pragma once

#include "tool/render/render.h"

enum emphasis { EMPHASIS_NONE, EMPHASIS_STRONG, EMPHASIS_FAINT, EMPHASIS_BAD, EMPHASIS_GOOD };

/* Prints safely on a terminal: the arguments may be the user's text. It prints no newline. */
void listing_print(FILE *out, struct text_style style, enum emphasis emphasis, const char *format,
                   ...) __attribute__((format(printf, 4, 5)));

/* The diagnosis, the blind spots and the remarks. */
void listing_opening(FILE *out, struct text_style style, const struct report *report);

/* Ends a line with the site's call and place. Its callers follow at `indent`: all of them when
 * verbose, else the nearest that are the user's, which tell apart the sites of one helper. */
void listing_site(FILE *out, struct text_style style, const struct site *site, int indent);

/* "s", unless `count` is 1. */
const char *plural_ending(uint64_t count);
