/* The whole terminal, for a live view. It is given back as it was found, also on Ctrl-C or Ctrl-Z.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Besides these, a key is its character. */
enum key { KEY_TIMEOUT = 256, KEY_REDRAW, KEY_QUIT, KEY_UP, KEY_DOWN, KEY_PAGE_UP, KEY_PAGE_DOWN };

struct screen_size {
    size_t rows, columns;
};

/* Returns false, and changes nothing, unless standard output is a terminal with a cursor. */
bool screen_enter(void);
void screen_leave(void);

struct screen_size screen_size(void);

/* Replaces what is shown with these lines, each of which ends with a newline and fits. */
void screen_show(const char *lines);

/* Waits for a key until `deadline`, by now_ns. */
int screen_read_key(int64_t deadline);
