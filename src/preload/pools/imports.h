/* Stands in front of a framework's functions by changing the slots through which modules call
 * them. Unlike an export, this needs only a part of each name. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct diversion {
    const char *start, *middle, *end; /* of the symbol; the last two may be "" */
    void *replacement;
    void *_Atomic *original;
    bool only_from_outside; /* the calls of the module that defines it stay as they are */
};

/* Sets the `original` of each from the module that holds `inside`. Returns whether it has them all.
 */
bool imports_find(const void *inside, const struct diversion *diversions, size_t count);

/* Changes every slot that leads to one of those originals. It may be called again, for modules that
 * were loaded since. Returns false if a slot could not be written. */
bool imports_divert(const struct diversion *diversions, size_t count);
