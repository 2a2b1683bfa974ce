#include "tool/base/terminal.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ESCAPED_BYTE_COLUMNS = 4, ELLIPSIS_COLUMNS = 3 };

struct unit {
    const char *name;
    double size;
};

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
    bool is_character = code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
    return is_character && !controls && !reorders;
}

/* The bytes of the printable character at `text`, or 0 if its first byte must be escaped. */
static size_t printable_length(const char *text) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80)
        return is_printable(bytes[0]);
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    return code >= smallest[length] && is_printable(code) ? length : 0;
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

/* One decimal below 100, unless it would be zero. */
static int decimals_for(double value) {
    return value < 99.95 && fmod(round(value * 10), 10) != 0;
}

/* In the largest of the units, which go from small to large, that keeps the number at least 1. */
static struct figure in_units(const char *sign, double value, const struct unit *units,
                              size_t unit_count, const char *suffix) {
    const double largest_shown = 1e15;
    size_t i = 0;
    value = value > 0 ? value : 0;
    while (i + 1 < unit_count && round(value / units[i].size) * units[i].size >= units[i + 1].size)
        i++;
    double number = fmin(value / units[i].size, largest_shown);
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%s%.*f %s%s", sign, decimals_for(number), number,
             units[i].name, suffix);
    return figure;
}

static struct figure in_bytes(const char *sign, double bytes, const char *suffix) {
    static const struct unit units[] = {{"B", 1},        {"KiB", 0x1p10}, {"MiB", 0x1p20},
                                        {"GiB", 0x1p30}, {"TiB", 0x1p40}, {"PiB", 0x1p50}};
    return in_units(sign, bytes, units, sizeof units / sizeof *units, suffix);
}

struct figure format_bytes(uint64_t bytes) {
    return in_bytes("", (double)bytes, "");
}

struct figure format_bytes_change(int64_t bytes) {
    return in_bytes(bytes < 0 ? "-" : "+", fabs((double)bytes), "");
}

struct figure format_count(uint64_t count) {
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct figure figure = {{0}};
    for (int from = 0, to = 0; from < length; from++) {
        if (from && (length - from) % 3 == 0)
            figure.text[to++] = ',';
        figure.text[to++] = digits[from];
    }
    return figure;
}

struct figure format_duration(double seconds) {
    static const struct unit units[] = {{"us", 1e-6}, {"ms", 1e-3}, {"s", 1},
                                        {"min", 60},  {"h", 3600},  {"days", 86400}};
    const double two_days = 2 * 86400;
    size_t unit_count = sizeof units / sizeof *units;
    return in_units("", seconds, units, seconds < two_days ? unit_count - 1 : unit_count, "");
}

/* The shortest period in which at least one of something comes. */
static const struct unit *period_for(double per_second) {
    static const struct unit periods[] = {{"/s", 1}, {"/min", 60}, {"/h", 3600}, {"/day", 86400}};
    size_t i = 0;
    while (i + 1 < sizeof periods / sizeof *periods && per_second > 0 &&
           per_second * periods[i].size < 1)
        i++;
    return &periods[i];
}

struct figure format_byte_rate(double bytes_per_second) {
    const struct unit *period = period_for(bytes_per_second);
    return in_bytes("", bytes_per_second * period->size, period->name);
}

struct figure format_count_rate(double count_per_second) {
    const double largest_shown = 1e15;
    const struct unit *period = period_for(count_per_second);
    double count = count_per_second > 0 ? fmin(count_per_second * period->size, largest_shown) : 0;
    struct figure figure;
    if (decimals_for(count))
        snprintf(figure.text, sizeof figure.text, "%.1f%s", count, period->name);
    else
        snprintf(figure.text, sizeof figure.text, "%.24s%s",
                 format_count((uint64_t)round(count)).text, period->name);
    return figure;
}
