/* Writing to what is shared and may be slow: a terminal, a pipe, a log. */
#pragma once

#include "tool/base/memory.h"

/* Writes the text in one piece as far as other reporters are concerned. Unless `is_patient`, it
 * gives up on a reader that takes nothing for a while. Returns 0 or an errno. */
int stream_write(int descriptor, struct text text, bool is_patient);

/* A launcher such as mpirun gives each rank a pipe of its own, and copies from them as it finds
 * them. After this call the ranks of a host take turns, by a lock on `folder`, and each waits for
 * its pipe to be emptied. */
void stream_take_turns(const char *folder);

/* Prints one line on standard error, after "gpuleak: ", made safe for a terminal. */
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
