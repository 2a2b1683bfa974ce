/* Heap memory for what outlasts one report. Like the report's arena, these end the process with a
 * message when memory runs out. Include this header in place of uthash.h. */
#pragma once

#include <stddef.h>

_Noreturn void memory_exhausted(void);

/* Zeroed. */
void *memory_alloc(size_t count, size_t size);
char *memory_copy(const char *text);
char *memory_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Makes room for an item at index `count`, in an array that only this function has allocated. */
void *memory_grow(void *items, size_t count, size_t size);

#define uthash_fatal(message) memory_exhausted()
#include <uthash.h>
