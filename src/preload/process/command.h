/* What a report says was run. Arguments often hold tokens and passwords, and reports are shared. */
#pragma once

#include <stddef.h>

/* Copies the program, and its script, module, jar or main class, from `words` into `kept`, which
 * has one byte more. Both have a NUL after each word. Returns the size of what was kept. */
size_t command_without_arguments(const char *words, size_t size, char *kept);
