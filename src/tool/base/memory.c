#include "tool/base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void memory_exhausted(void) {
    fputs("gpuleak: out of memory while making the report\n", stderr);
    /* Not exit: it would flush the streams below, and run NVML's handlers, which can wait. */
    _exit(2);
}

static void *checked(void *memory) {
    if (!memory)
        memory_exhausted();
    return memory;
}

void *memory_alloc(size_t count, size_t size) {
    return checked(calloc(count ? count : 1, size));
}

void *memory_resize(void *memory, size_t size) {
    return checked(realloc(memory, size ? size : 1));
}

char *memory_copy(const char *text) {
    return checked(strdup(text));
}

char *memory_vformat(const char *format, va_list arguments) {
    char *text = NULL;
    return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *memory_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = memory_vformat(format, arguments);
    va_end(arguments);
    return text;
}

void *memory_grow(void *items, size_t count, size_t size) {
    /* The capacity is the next power of two. */
    if (count & (count - 1))
        return items;
    return checked(reallocarray(items, count ? 2 * count : 1, size));
}

struct stream {
    char **text;
    size_t *size;
    size_t used, room;
};

static ssize_t stream_append(void *cookie, const char *bytes, size_t count) {
    struct stream *stream = cookie;
    if (stream->used + count >= stream->room) {
        stream->room = (stream->used + count) / 2 * 3 + 2;
        *stream->text = memory_resize(*stream->text, stream->room);
    }
    memcpy(*stream->text + stream->used, bytes, count);
    stream->used += count;
    return (ssize_t)count;
}

static int stream_close(void *cookie) {
    struct stream *stream = cookie;
    (*stream->text)[stream->used] = '\0';
    if (stream->size)
        *stream->size = stream->used;
    free(stream);
    return 0;
}

FILE *memory_stream(char **text, size_t *size) {
    struct stream *stream = memory_alloc(1, sizeof *stream);
    *text = memory_copy("");
    stream->text = text;
    stream->size = size;
    stream->room = 1;
    cookie_io_functions_t functions = {.write = stream_append, .close = stream_close};
    return checked(fopencookie(stream, "w", functions));
}
