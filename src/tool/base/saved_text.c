#include "tool/base/saved_text.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int read_all(FILE *in, struct text *text, size_t limit) {
    struct stat status;
    if (fstat(fileno(in), &status) == 0 && (size_t)status.st_size > limit)
        return EFBIG;
    FILE *out = memory_stream(&text->bytes, &text->size);
    char block[BUFSIZ];
    size_t total = 0;
    for (size_t size; total <= limit && (size = fread(block, 1, sizeof block, in)) > 0;)
        total += fwrite(block, 1, size, out);
    int error = ferror(in) ? errno : total > limit ? EFBIG : 0;
    fclose(out);
    return error;
}

static int convert_from_utf16(struct text *text) {
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (converter == (iconv_t)-1)
        return errno;
    struct text from = *text;
    char *saved = from.bytes;
    size_t room = 2 * from.size;
    char *end = text->bytes = memory_alloc(room + 1, 1);
    int error = iconv(converter, &from.bytes, &from.size, &end, &room) == (size_t)-1 ? EILSEQ : 0;
    text->size = (size_t)(end - text->bytes);
    iconv_close(converter);
    free(saved);
    return error;
}

static bool starts_with_mark(const struct text *text, const char *mark) {
    return strncmp(text->bytes, mark, strlen(mark)) == 0;
}

int saved_text_load(struct text *text, const char *path, size_t limit) {
    static const char utf8_mark[] = "\xef\xbb\xbf";
    *text = (struct text){0};
    FILE *in = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (!in)
        return errno;
    int error = read_all(in, text, limit);
    if (in != stdin)
        fclose(in);
    if (!error && (starts_with_mark(text, "\xff\xfe") || starts_with_mark(text, "\xfe\xff")))
        error = convert_from_utf16(text);
    if (error) {
        free(text->bytes);
    } else if (starts_with_mark(text, utf8_mark)) {
        text->size -= strlen(utf8_mark);
        memmove(text->bytes, text->bytes + strlen(utf8_mark), text->size + 1);
    }
    return error;
}
