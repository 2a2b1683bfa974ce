/* The watched program's own descriptors, as seen from the reporter. */
#pragma once

#include "tool/watch/program.h"

/* The descriptor that a path such as /dev/stdout stands for, or -1. */
int descriptor_named(const char *path);

bool descriptor_is_file(int descriptor, const char *path);

/* Returns a descriptor of ours for writing to the program's descriptor `number`, or -1. */
int descriptor_borrow(const struct program *program, int number);

/* A program may capture its own standard error in a pipe for a while, and then wait for that pipe
 * to close. If the first GPU call came in that while, we hold the pipe. Call this now and then:
 * once the program has let go of the pipe, so do we, for the standard error that it has now. */
void descriptor_follow_stderr(const struct program *program);
