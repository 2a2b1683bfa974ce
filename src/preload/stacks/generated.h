/* A program that compiles code for each request would give us new frames and sites without end. So
 * names that differ only in their numbers share a shape, such as `<generated *>`, and once a shape
 * has had many frames, it stands for any further name. Thread-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { NAME_MOST_BYTES = 1024 };

struct name {
    size_t size;
    char bytes[NAME_MOST_BYTES];
};

/* Puts a `*` for each word that has a digit. A path's folders stay, unless the file's name does. */
void name_to_shape(struct name *name);

/* Counts a new frame, and returns whether it is to be stored by its shape. */
bool generated_frame_is_one_too_many(const struct name *file, const struct name *function);
