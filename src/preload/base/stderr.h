/* The recorder's rare words to the user, on the program's standard error. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct stderr_identity {
    bool is_open;
    dev_t device;
    ino_t inode;
};

/* Call at start-up. A program that starts without a standard error may get descriptor 2 for a file
 * of its own, and nothing of ours may go there. */
void stderr_note_start(void);

struct stderr_identity stderr_identify(void);
bool stderr_is_same(struct stderr_identity a, struct stderr_identity b);

/* Writes one line, with control characters replaced. Raises no signal, and is not thread-safe. */
void stderr_line(const char *format, ...) __attribute__((format(printf, 1, 2)));
