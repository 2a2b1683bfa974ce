/* The names that are written in the program's Python code. Only those may be shown: an attribute, a
 * key, a global or a class can be named after the program's data, which may be a secret.
 *
 * Code is gathered as it is met: that of the functions which are there at the start, that of
 * running frames, and each code object as it ends, which a module's or a cell's does once it has
 * run. Code that was made from a string counts only while it runs, since dataclasses and namedtuple
 * write theirs from the names that they are given. All of it needs the GIL. */
#pragma once

#include <stdbool.h>

/* After collector_find. */
void code_names_start(void);
void code_names_stop(void);

void code_names_add_running(void);
bool code_has_name(const char *name);
