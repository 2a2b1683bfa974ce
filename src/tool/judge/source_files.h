/* Finds and reads the source files of frames. */
#pragma once

#include "tool/model/model.h"

struct source {
    const char **lines; /* from 0, without the blanks around them */
    uint32_t count;     /* 0 if the file is not there, or has changed since it was built or run */
};

/* Each file is read once. Zeroed but for `report`, it is ready. */
struct sources {
    struct report *report, *scratch;
    struct known_source {
        const char *file, *package; /* the latter of Java */
        struct source source;
    } * known;
    size_t count;
};

/* It lasts until sources_free. */
struct source source_of(struct sources *sources, const struct frame *frame);
void sources_free(struct sources *sources);
