#include "symbols/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void memory_exhausted(void) {
    fputs("gpuleak: out of memory while making the report\n", stderr);
    exit(2);
}

static void *checked(void *memory) {
    if (!memory)
        memory_exhausted();
    return memory;
}

void *memory_alloc(size_t count, size_t size) {
    return checked(calloc(count ? count : 1, size));
}

char *memory_copy(const char *text) {
    return checked(strdup(text));
}

char *memory_format(const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}

void *memory_grow(void *items, size_t count, size_t size) {
    /* The capacity is the next power of two. */
    if (count & (count - 1))
        return items;
    return checked(reallocarray(items, count ? 2 * count : 1, size));
}
