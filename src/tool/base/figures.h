/* Sizes, counts, times and rates, as people read them. */
#pragma once

#include <stdint.h>

/* Returned by value, so that `format_bytes(n).text` can be an argument of printf. It is valid to
 * the end of that statement. */
struct figure {
    char text[48];
};

struct figure format_bytes(uint64_t bytes);       /* 512 B, 1.5 KiB, 12 MiB, 340 MiB */
struct figure format_bytes_change(int64_t bytes); /* +1.5 KiB, -12 MiB */
struct figure format_count(uint64_t count);       /* 1,234,567 */
struct figure format_duration(double seconds);    /* 40 us, 6.2 ms, 12 s, 5 min, 3.5 h, 20 days */

/* Per second, or per minute, hour or day where that would be a fraction: 8 MiB/s, 30/min. */
struct figure format_byte_rate(double bytes_per_second);
struct figure format_count_rate(double count_per_second);
