/* What the sources use of glibc 2.27, and the 2.17 that scripts/bundle builds against lacks. */
#pragma once
#ifndef __ASSEMBLER__

#include <errno.h>
#include <linux/memfd.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline void *reallocarray(void *array, size_t count, size_t size) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes)) {
        errno = ENOMEM;
        return NULL;
    }
    return realloc(array, bytes);
}

static inline int memfd_create(const char *name, unsigned flags) {
    return (int)syscall(SYS_memfd_create, name, flags);
}

#endif
