#include "tool/base/terminal.h"

#include <iconv.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ESCAPED_BYTE_COLUMNS = 4, ELLIPSIS_COLUMNS = 3, LAST_CHARACTER = 0x10ffff };

bool terminal_wants_colour(int descriptor) {
    const char *forbidden = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    if ((forbidden && *forbidden) || (terminal && strcmp(terminal, "dumb") == 0))
        return false;
    return isatty(descriptor);
}

static bool is_printable(uint32_t code) {
    bool controls = code < 0x20 || (code >= 0x7f && code < 0xa0);
    bool reorders = code == 0x61c || code == 0x200e || code == 0x200f ||
                    (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return !controls && !reorders;
}

size_t utf8_character(const char *text, uint32_t *code) {
    static __thread iconv_t
        converter; /* this conversion is built into glibc, and needs no locale */
    *code = (unsigned char)*text;
    if (*code < 0x80)
        return 1;
    converter = converter ? converter : iconv_open("WCHAR_T", "UTF-8");
    char *in = (char *)text;
    char *out = (char *)code;
    size_t left = strnlen(text, MB_LEN_MAX);
    size_t room = sizeof *code;
    iconv(converter, &in, &left, &out, &room);
    return *code <= LAST_CHARACTER ? (size_t)(in - text) : 0;
}

/* The bytes of the printable character at `text`, or 0 if its first byte must be escaped. */
static size_t printable_length(const char *text) {
    uint32_t code = 0;
    size_t length = utf8_character(text, &code);
    return is_printable(code) ? length : 0;
}

size_t terminal_columns(const char *text, size_t length) {
    size_t columns = 0;
    for (size_t at = 0; at < length && text[at];) {
        size_t step = printable_length(text + at);
        columns += step ? 1 : ESCAPED_BYTE_COLUMNS;
        at += step ? step : 1;
    }
    return columns;
}

static size_t print_at_most(FILE *out, const char *text, size_t columns) {
    size_t printed = 0;
    while (*text) {
        size_t step = printable_length(text);
        size_t width = step ? 1 : ESCAPED_BYTE_COLUMNS;
        if (width > columns - printed)
            break;
        if (step)
            fwrite(text, 1, step, out);
        else
            fprintf(out, "\\x%02x", (unsigned char)*text);
        printed += width;
        text += step ? step : 1;
    }
    return printed;
}

void terminal_print(FILE *out, const char *text) {
    print_at_most(out, text, SIZE_MAX);
}

size_t terminal_print_clipped(FILE *out, const char *text, size_t columns) {
    if (columns < ELLIPSIS_COLUMNS || terminal_columns(text, SIZE_MAX) <= columns)
        return print_at_most(out, text, columns);
    size_t printed = print_at_most(out, text, columns - ELLIPSIS_COLUMNS);
    return printed + print_at_most(out, "...", ELLIPSIS_COLUMNS);
}
