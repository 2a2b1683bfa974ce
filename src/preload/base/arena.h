/* The recorder's private memory, kept away from the program's heap. It is never given back, and a
 * forked child keeps its copy. */
#pragma once

#include <stddef.h>

/* Zeroed and aligned to 16 bytes; NULL when there is none. Thread-safe and lock-free. */
void *arena_alloc(size_t size);
