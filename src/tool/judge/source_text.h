/* What can be told from lines of Python, C++ or Java without parsing them. */
#pragma once

#include "tool/judge/source_files.h"

/* Whether the line puts something into the container of this name, or adds to that variable. One
 * that starts with a dot must be written so. With NULL, whether it calls a method that fills any.
 */
bool line_fills(const char *line, const char *name);

/* Whether a function or a class starts here, so that the one before has ended. */
bool line_starts_definition(const char *line);

/* Whether the source has this class's destructor, and that releases something of a GPU's. */
bool source_has_releasing_destructor(struct source source, const char *class);
