/* Heap memory that ends the process with a message when it runs out, so that no report is left
 * incomplete. A watched program then starts another reporter, or prints a bare list itself. Include
 * this header in place of uthash.h. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

struct text {
    char *bytes;
    size_t size;
};

_Noreturn void memory_exhausted(void);

void *memory_alloc(size_t count, size_t size); /* zeroed */
void *memory_resize(void *memory, size_t size);
char *memory_copy(const char *text);
char *memory_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
char *memory_vformat(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

/* Makes room for an item at index `count`, in an array that only this function has allocated. */
void *memory_grow(void *items, size_t count, size_t size);

/* Use this in place of open_memstream, which cuts its text short without an error when memory runs
 * out. After fclose, `*text` is a string to be freed. `size` may be NULL. */
FILE *memory_stream(char **text, size_t *size);

#define uthash_fatal(message) memory_exhausted()
#include <uthash.h>
