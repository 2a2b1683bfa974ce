/* What `gpuleak top` shows: the sites of a report, in order, with their change since it began. */
#pragma once

#include "tool/cli/screen.h"
#include "tool/compare/diff.h"

#include <stdio.h>

enum top_order { BY_SIZE, BY_GROWTH, BY_COUNT, TOP_ORDER_COUNT };

extern const char *const top_order_names[TOP_ORDER_COUNT];

struct top_table {
    struct diff *diff; /* from the first report to the latest */
    const struct site_change **rows;
    size_t row_count;
    enum top_order order;
    bool is_interactive, shows_stack, colour;
    size_t selected;
};

/* Makes the rows: what is live or has changed, grouped as in the report. Both reports must outlive
 * them. */
void top_table_fill(struct top_table *table, const struct report *first,
                    const struct report *latest);
void top_table_sort(struct top_table *table, enum top_order order);
void top_table_clear(struct top_table *table);

void top_table_print(FILE *out, const struct top_table *table, struct screen_size size);
