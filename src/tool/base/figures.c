#include "tool/base/figures.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

struct unit {
    const char *name;
    double size;
};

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
