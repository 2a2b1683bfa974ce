/* What the corpus's programs in C, C++ and CUDA share. Each is a function, chosen by its name. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MIB = 1 << 20 };

static inline double setting(const char *name, double otherwise) {
    const char *text = getenv(name);
    return text ? strtod(text, NULL) : otherwise;
}

/* Stands for the wait for a frame or a request: PAUSE milliseconds. */
static inline void pace(void) {
    usleep((unsigned)(1000 * setting("PAUSE", 1)));
}

/* Stands for saving the results: OTHER_WORK seconds on the CPU. */
static inline void other_work(void) {
    double end = (double)clock() + setting("OTHER_WORK", 0) * CLOCKS_PER_SEC;
    while ((double)clock() < end)
        continue;
}

#define PROGRAM(name)                            \
    if (argc > 1 && strcmp(argv[1], #name) == 0) \
    name()
