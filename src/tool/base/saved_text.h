/* The text of a file, however an editor or a shell saved it: UTF-8, UTF-16 or UTF-32, with or
 * without a byte order mark. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct saved_text {
    const char
        *bytes; /* UTF-8 if the file was any of the above, without the mark; not terminated */
    size_t size;
    void *storage;
    size_t mapped_size; /* 0 when `storage` is from malloc */
};

/* Loads a file or a pipe; "-" is standard input. Returns 0 or an errno value, which is EFBIG for
 * more than `limit` bytes. A pipe is read no further once it is plainly not text. */
int saved_text_load(struct saved_text *text, const char *path, size_t limit);
void saved_text_free(struct saved_text *text);
