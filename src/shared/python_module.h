#pragma once

#include <stdbool.h>
#include <string.h>

/* Whether a file of this name holds CPython and nothing else, as python3 and libpython3.so do. */
static inline bool module_is_python(const char *name) {
    name += strncmp(name, "lib", strlen("lib")) == 0 ? strlen("lib") : 0;
    if (strncmp(name, "python", strlen("python")) != 0)
        return false;
    name += strlen("python");
    return !*name || (*name >= '0' && *name <= '9');
}
