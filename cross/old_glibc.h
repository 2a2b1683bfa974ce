/* What the sources use of glibc 2.27, and the 2.17 that scripts/bundle builds against lacks. */
#pragma once
#ifndef __ASSEMBLER__

#include <errno.h>
#include <stdlib.h>

static inline void *reallocarray(void *array, size_t count, size_t size) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes)) {
        errno = ENOMEM;
        return NULL;
    }
    return realloc(array, bytes);
}

#endif
