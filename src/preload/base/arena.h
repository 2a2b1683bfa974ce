/* The recorder's private memory, kept away from the program's heap. A forked child keeps its copy.
 */
#pragma once

#include <stddef.h>

/* Zeroed, aligned to 16 bytes and never given back; NULL when there is none. Thread-safe and
 * lock-free. */
void *arena_alloc(size_t size);

/* Whole pages, zeroed, for what is large and short-lived. `pages` is NULL for the first size, and
 * stays good if NULL is returned. */
void *pages_resize(void *pages, size_t size, size_t new_size);
void pages_free(void *pages, size_t size);
