/* iconv would need its modules at run time, which small container images leave out. */
#include "tool/base/saved_text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FIRST_READ_BYTES = 64 * 1024, REPLACEMENT_CHARACTER = 0xfffd };

struct encoding {
    size_t width;
    bool big_endian;
};

static uint32_t unit_at(const char *bytes, struct encoding encoding) {
    uint32_t unit = 0;
    for (size_t i = 0; i < encoding.width; i++)
        unit = unit << 8 | (unsigned char)bytes[encoding.big_endian ? i : encoding.width - 1 - i];
    return unit;
}

/* A wide encoding shows in its first character: the mark, or ASCII. */
static struct encoding encoding_of(const struct saved_text *text) {
    static const struct encoding wide[] = {{4, false}, {4, true}, {2, false}, {2, true}};
    for (size_t i = 0; i < sizeof wide / sizeof *wide; i++) {
        uint32_t first = text->size >= wide[i].width ? unit_at(text->bytes, wide[i]) : 0;
        if (first == 0xfeff || (first > 0 && first < 0x80))
            return wide[i];
    }
    return (struct encoding){1, false};
}

static char *put_utf8(char *out, uint32_t code) {
    if (code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        code = REPLACEMENT_CHARACTER;
    int continuations = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    *out++ = (char)(leads[continuations] | code >> 6 * continuations);
    while (continuations--)
        *out++ = (char)(0x80 | (code >> 6 * continuations & 0x3f));
    return out;
}

static int convert_to_utf8(struct saved_text *text, struct encoding encoding) {
    size_t width = encoding.width;
    char *converted = malloc(2 * text->size + 1);
    if (!converted)
        return ENOMEM;
    char *out = converted;
    for (size_t at = 0; at + width <= text->size; at += width) {
        uint32_t code = unit_at(text->bytes + at, encoding);
        uint32_t next =
            at + 2 * width <= text->size ? unit_at(text->bytes + at + width, encoding) : 0;
        if (code >> 10 == 0xd800 >> 10 && next >> 10 == 0xdc00 >> 10) {
            code = 0x10000 + ((code & 0x3ff) << 10 | (next & 0x3ff));
            at += width;
        }
        out = put_utf8(out, code);
    }
    saved_text_free(text);
    *text = (struct saved_text){.bytes = converted, .size = out - converted, .storage = converted};
    return 0;
}

static bool is_binary(const char *bytes, size_t size) {
    static const char zeroes[8];
    return memmem(bytes, size, zeroes, sizeof zeroes) != NULL;
}

static int read_stream(struct saved_text *text, int descriptor, size_t limit) {
    for (size_t room = 0;;) {
        if (text->size == room) {
            if (room == FIRST_READ_BYTES && is_binary(text->bytes, text->size))
                return 0;
            room = room ? 2 * room : FIRST_READ_BYTES;
            room = room > limit ? limit + 1 : room;
            char *larger = realloc(text->storage, room);
            if (!larger)
                return ENOMEM;
            text->bytes = text->storage = larger;
        }
        ssize_t got = read(descriptor, (char *)text->storage + text->size, room - text->size);
        if (got == 0)
            return 0;
        if (got < 0 && errno != EINTR)
            return errno;
        text->size += got > 0 ? (size_t)got : 0;
        if (text->size > limit)
            return EFBIG;
    }
}

static int load_bytes(struct saved_text *text, int descriptor, size_t limit) {
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return errno;
    size_t size = S_ISREG(status.st_mode) ? (size_t)status.st_size : 0;
    if (size > limit)
        return EFBIG;
    void *mapped = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : MAP_FAILED;
    if (mapped == MAP_FAILED)
        return read_stream(text, descriptor, limit);
    *text = (struct saved_text){mapped, size, mapped, size};
    return 0;
}

int saved_text_load(struct saved_text *text, const char *path, size_t limit) {
    static const char mark[] = "\xef\xbb\xbf";
    *text = (struct saved_text){.bytes = ""};
    int descriptor = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return errno;
    int error = load_bytes(text, descriptor, limit);
    close(descriptor);
    if (!error && encoding_of(text).width > 1)
        error = convert_to_utf8(text, encoding_of(text));
    if (error)
        saved_text_free(text);
    while (text->size >= strlen(mark) && memcmp(text->bytes, mark, strlen(mark)) == 0) {
        text->bytes += strlen(mark);
        text->size -= strlen(mark);
    }
    return error;
}

void saved_text_free(struct saved_text *text) {
    if (text->mapped_size)
        munmap(text->storage, text->mapped_size);
    else
        free(text->storage);
    *text = (struct saved_text){.bytes = ""};
}
