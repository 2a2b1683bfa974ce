/* Which of the program's descriptors are ours to write to.
 *
 * A program that closes its standard error may get number 2 for a data file. So a standard stream
 * counts only while it is the file that the program started with, the file that the program has
 * put there on purpose (with dup2 or freopen), or its terminal. */
#pragma once

#include "shared/ledger.h"

/* Call at start-up, and in a forked child. */
void streams_note_start(void);
void streams_note_fork(void);

/* For after the program has redirected a descriptor, or before it closes one. Async-signal-safe.
 * The first returns whether that was this process's standard output or error. */
bool streams_note_redirect(int descriptor);
void streams_note_close(int descriptor);

/* What the standard output or error is now; or none, if it is not ours to write to. */
struct file_identity stream_now(int descriptor);

/* Whether the program has closed its standard error, or has itself sent it to /dev/null. */
bool stderr_leads_nowhere(void);

/* Whether the program may be waiting for `file` to be closed, or has no more use for it. */
bool stream_is_given_up(struct file_identity file, bool is_pipe);

/* What the descriptor that an output's path names was at the start. */
struct file_identity stream_of_output(enum output_format format);

static inline bool is_same_file(struct file_identity a, struct file_identity b) {
    return a.device == b.device && a.inode == b.inode;
}

static inline bool is_a_file(struct file_identity file) {
    return file.device || file.inode;
}

/* Writes one line, with control characters replaced. Raises no signal, and is not thread-safe. */
void stderr_line(const char *format, ...) __attribute__((format(printf, 1, 2)));
