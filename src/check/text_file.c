#include "check/text_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum encoding { PLAIN_BYTES, UTF16_LITTLE, UTF16_BIG };

/* Without a mark, UTF-16 shows in the first character, which in these files is ASCII. */
static enum encoding encoding_of(const unsigned char *bytes, size_t size) {
    if (size < 2)
        return PLAIN_BYTES;
    if ((bytes[0] == 0xff && bytes[1] == 0xfe) || (bytes[0] && !bytes[1]))
        return UTF16_LITTLE;
    if ((bytes[0] == 0xfe && bytes[1] == 0xff) || (!bytes[0] && bytes[1]))
        return UTF16_BIG;
    return PLAIN_BYTES;
}

static uint32_t unit_at(const unsigned char *bytes, enum encoding encoding) {
    return encoding == UTF16_BIG ? (uint32_t)bytes[0] << 8 | bytes[1]
                                 : (uint32_t)bytes[1] << 8 | bytes[0];
}

static char *put_utf8(char *out, uint32_t point) {
    static const unsigned char first_byte[] = {0x00, 0xc0, 0xe0, 0xf0};
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *out++ = (char)(first_byte[more] | point >> (6 * more));
    while (more--)
        *out++ = (char)(0x80 | (point >> (6 * more) & 0x3f));
    return out;
}

/* Not iconv: its UTF-16 is a module that small container images leave out. */
static size_t from_utf16(char *text, const unsigned char *bytes, size_t size,
                         enum encoding encoding) {
    char *out = text;
    for (size_t i = 0; i + 2 <= size; i += 2) {
        uint32_t point = unit_at(bytes + i, encoding);
        uint32_t next = i + 4 <= size ? unit_at(bytes + i + 2, encoding) : 0;
        if ((point & 0xfc00) == 0xd800 && (next & 0xfc00) == 0xdc00) {
            point = 0x10000 + ((point & 0x3ff) << 10 | (next & 0x3ff));
            i += 2;
        }
        out = put_utf8(out, point);
    }
    return (size_t)(out - text);
}

static const char *decode(struct report *memory, const unsigned char *bytes, size_t size,
                          char **text) {
    enum encoding encoding = encoding_of(bytes, size);
    size_t length = size;
    *text = report_alloc(memory, (encoding == PLAIN_BYTES ? size : size / 2 * 3) + 1, 1);
    if (encoding == PLAIN_BYTES)
        memcpy(*text, bytes, size);
    else if (size % 2)
        return "it starts as UTF-16, and is cut short or goes on in another encoding";
    else
        length = from_utf16(*text, bytes, size, encoding);
    return strlen(*text) == length ? NULL : "it is not text in UTF-8 or UTF-16";
}

const char *text_file_read(struct report *memory, const char *path, char **text) {
    FILE *file = fopen(path, "re");
    if (!file)
        return strerror(errno);
    unsigned char *bytes = malloc(TEXT_FILE_MAX_BYTES + 1);
    size_t size = bytes ? fread(bytes, 1, TEXT_FILE_MAX_BYTES + 1, file) : 0;
    const char *error = NULL;
    if (!bytes || ferror(file))
        error = strerror(errno);
    else if (size > TEXT_FILE_MAX_BYTES)
        error = report_format(memory, "it is larger than %d MiB", TEXT_FILE_MAX_BYTES >> 20);
    else
        error = decode(memory, bytes, size, text);
    free(bytes);
    fclose(file);
    return error;
}
