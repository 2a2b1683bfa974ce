/* The program's own strings, made safe for a terminal.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Whether `descriptor` is a terminal that shows colour, and NO_COLOR does not forbid it. */
bool terminal_wants_colour(int descriptor);

/* Prints text that came from outside: a symbol, a path, a label. Control characters (newlines too),
 * marks that reverse the direction of text, and bytes that are not UTF-8 come out as \xNN. */
void terminal_print(FILE *out, const char *text);

/* The same in at most `columns` characters, of which the last three are "..." if it was cut.
 * Returns how many characters it printed. */
size_t terminal_print_clipped(FILE *out, const char *text, size_t columns);

/* How many characters terminal_print gives for the first `length` bytes of `text`. */
size_t terminal_columns(const char *text, size_t length);

/* The length of the UTF-8 character at `text`, and its code; or 0 if none starts there. */
size_t utf8_character(const char *text, uint32_t *code);
