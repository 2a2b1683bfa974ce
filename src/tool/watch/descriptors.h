/* The watched program's own descriptors, as seen from the reporter. */
#pragma once

#include "tool/watch/program.h"

bool descriptor_is_file(int descriptor, const char *path);

/* Returns a descriptor of ours for writing to the program's descriptor `number`; or -1, with errno.
 * Other than a standard stream, it must still be the file `meant`: the program may have closed it,
 * and opened its data under that number. */
int descriptor_borrow(const struct program *program, int number, struct file_identity meant);
