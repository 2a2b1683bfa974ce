/* Text for people: the program's own strings made safe for a terminal, and figures made readable.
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

/* Returned by value, so that `format_bytes(n).text` can be an argument of printf. It is valid to
 * the end of that statement. */
struct figure {
    char text[48];
};

struct figure format_bytes(uint64_t bytes);       /* 512 B, 1.5 KiB, 12 MiB, 340 MiB */
struct figure format_bytes_change(int64_t bytes); /* +1.5 KiB, -12 MiB */
struct figure format_count(uint64_t count);       /* 1,234,567 */
struct figure format_duration(double seconds);    /* 40 us, 6.2 ms, 12 s, 5 min, 3.5 h, 20 days */

/* Per second, or per minute, hour or day where that would be a fraction: 8 MiB/s, 30/min. */
struct figure format_byte_rate(double bytes_per_second);
struct figure format_count_rate(double count_per_second);
