/* What can be told from lines of Python, C++ or Java without parsing them. */
#pragma once

#include "tool/judge/source_files.h"

struct container_name {
    const char *name; /* as it must be written, such as "rows", ".rows" or "log.rows"; or NULL */
    const char *key;  /* under which it lies in the dict of that name; or NULL */
};

/* Whether the line puts something into this container, or adds to that variable. Without a name,
 * whether it calls a method that fills any. */
bool line_fills(const char *line, struct container_name container);

/* Whether a function or a class starts here, so that the one before has ended. */
bool line_starts_definition(const char *line);

/* Whether the source has this class's destructor, and that releases something of a GPU's. */
bool source_has_releasing_destructor(struct source source, const char *class);
