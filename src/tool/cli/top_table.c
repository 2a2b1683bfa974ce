#include "tool/cli/top_table.h"

#include "tool/base/figures.h"
#include "tool/base/memory.h"
#include "tool/base/terminal.h"
#include "tool/judge/entries.h"
#include "tool/model/names.h"
#include "tool/model/sites.h"
#include "tool/render/site_place.h"

#include <stdlib.h>
#include <string.h>

#define BOLD "\033[1m"
#define REVERSE "\033[7m"
#define RED "\033[31m"
#define PLAIN "\033[m"

enum { HEADER_ROWS = 4, FOOTER_ROWS = 1, WIDE_COLUMNS = 110, SORT_KEYS = 4 };
enum { FIGURE_COLUMNS = 40, CALL_COLUMNS = 22, ORIGIN_COLUMNS = 12 + CALL_COLUMNS };

const char *const top_order_names[] = {"size", "growth", "count"};

static void sort_keys(const struct site_change *row, enum top_order order, double keys[SORT_KEYS]) {
    const struct site *site = row->after;
    bool grows = site->judged.trend.verdict == VERDICT_GROWING;
    double bytes = (double)site->live.bytes;
    double count = (double)site->live.count;
    const double by_order[][SORT_KEYS] = {
        [BY_SIZE] = {bytes, count},
        [BY_COUNT] = {count, bytes},
        [BY_GROWTH] = {grows ? 1 + site->judged.trend.bytes_per_second : 0, (double)row->bytes,
                       (double)row->count, bytes},
    };
    memcpy(keys, by_order[order], sizeof by_order[order]);
}

static int compare_rows(const void *a, const void *b, void *order) {
    const struct site_change *rows[] = {*(const struct site_change *const *)a,
                                        *(const struct site_change *const *)b};
    double keys[2][SORT_KEYS];
    sort_keys(rows[0], *(enum top_order *)order, keys[0]);
    sort_keys(rows[1], *(enum top_order *)order, keys[1]);
    for (size_t i = 0; i < SORT_KEYS; i++)
        if (keys[0][i] != keys[1][i])
            return keys[0][i] > keys[1][i] ? -1 : 1;
    return rows[0]->after < rows[1]->after ? -1 : 1;
}

void top_table_sort(struct top_table *table, enum top_order order) {
    table->order = order;
    qsort_r(table->rows, table->row_count, sizeof *table->rows, compare_rows, &order);
}

/* A row for all of an entry's sites. Its site is a copy that has their sums. */
static struct site_change *row_of_entry(struct report *arena, const struct entry *entry,
                                        const struct site_change **changes) {
    struct site *sum = report_alloc(arena, 1, sizeof *sum);
    struct site_change *row = report_alloc(arena, 1, sizeof *row);
    *sum = *entry->site;
    sum->live = (struct amount){0};
    sum->judged.trend = entry->trend;
    row->after = sum;
    for (const int *member = entry->members; member < entry->members + entry->member_count;
         member++) {
        amount_add(&sum->live, changes[*member]->after->live);
        row->bytes += changes[*member]->bytes;
        row->count += changes[*member]->count;
        changes[*member] = NULL;
    }
    return row;
}

static void add_row(struct top_table *table, const struct site_change *row) {
    if (row && (row->after->live.count || row->count) && row->after->judged.goes_with == NO_SITE &&
        !site_is_seen_reserve(table->diff->after, row->after))
        table->rows[table->row_count++] = row;
}

void top_table_fill(struct top_table *table, const struct report *first,
                    const struct report *latest) {
    table->diff = diff_new(first, latest);
    table->rows = memory_alloc(table->diff->change_count + 1, sizeof *table->rows);
    struct report *arena = table->diff->storage;
    const struct site_change **changes = report_alloc(arena, latest->site_count, sizeof(void *));
    for (size_t i = 0; i < table->diff->change_count; i++)
        if (table->diff->changes[i].after)
            changes[table->diff->changes[i].after - latest->sites] = &table->diff->changes[i];
    struct entries entries = entries_of(arena, latest);
    for (size_t i = 0; i < entries.count; i++)
        add_row(table, row_of_entry(arena, &entries.items[i], changes));
    for (size_t i = 0; i < latest->site_count; i++)
        add_row(table, changes[i]);
    top_table_sort(table, table->order);
    if (table->selected >= table->row_count)
        table->selected = table->row_count ? table->row_count - 1 : 0;
}

void top_table_clear(struct top_table *table) {
    if (table->diff)
        diff_free(table->diff);
    free(table->rows);
    table->diff = NULL;
    table->rows = NULL;
    table->row_count = 0;
}

/* Frees `text`. Reverse video is no colour: without it there would be no cursor. */
static void print_line(FILE *out, char *text, const char *look, size_t columns) {
    fputs(look, out);
    size_t width = terminal_print_clipped(out, text, columns);
    if (strcmp(look, REVERSE) == 0)
        fprintf(out, "%*s", (int)(columns - width), "");
    fputs(*look ? PLAIN "\n" : "\n", out);
    free(text);
}

static char *describe_process(const struct report *report) {
    const struct process *process = &report->process;
    return memory_format("%s (pid %d), %s %s", process->command_count ? process->command[0] : "",
                         process->pid, report->reason == REASON_SNAPSHOT ? "up" : "ended after",
                         format_duration(report->time).text);
}

static char *describe_totals(const struct report *report) {
    const struct sample *driver = latest_sample(report, GAUGE_DRIVER);
    return memory_format(
        "live %s in %s handles, peak %s, the driver's figure %s",
        format_bytes(report->totals.live_bytes).text, format_count(report->totals.live_count).text,
        format_bytes(report->totals.peak_bytes).text,
        driver ? format_bytes((uint64_t)driver->bytes[GAUGE_DRIVER]).text : "unknown");
}

static char *describe_gaps_or_pools(const struct report *report) {
    if (report->judged.blind_spots.count)
        return memory_format("not seen: %s", report->judged.blind_spots.items[0]);
    if (report->totals.dropped)
        return memory_format("not seen: %s handles that there was no room to record",
                             format_count(report->totals.dropped).text);
    char *line = NULL;
    FILE *out = memory_stream(&line, NULL);
    const char *between = "";
    for (const struct pool *pool = report->pools; pool < report->pools + report->pool_count;
         pool++) {
        if (!pool->reserved_bytes)
            continue;
        fprintf(out, "%s%s%s: %s in use of %s", between, pool->name,
                pool->is_on_host ? " pinned" : "",
                pool->is_seen ? format_bytes(pool->in_use.bytes).text : "an unknown part",
                format_bytes(pool->reserved_bytes).text);
        between = "; ";
    }
    fclose(out);
    return line;
}

struct cells {
    const char *live, *count, *change, *trend, *kind, *call, *place;
};

static char *join_cells(struct cells cells, size_t columns) {
    char *origin = columns < WIDE_COLUMNS ? memory_copy("")
                                          : memory_format("%-10s %-*.*s ", cells.kind, CALL_COLUMNS,
                                                          CALL_COLUMNS, cells.call);
    char *line = memory_format("%8s %7s %9s  %-11s %s%s", cells.live, cells.count, cells.change,
                               cells.trend, origin, cells.place);
    free(origin);
    return line;
}

/* The index of the first of the user's frames, from `start` on; or the count of frames. */
static size_t next_user_frame(const struct stack *stack, size_t start) {
    while (start < stack->count && !stack->frames[start].is_user)
        start++;
    return start;
}

static bool is_same_line(const struct frame *a, const struct frame *b) {
    return a->line == b->line && (a->line || a->offset == b->offset) &&
           strcmp(a->file, b->file) == 0;
}

/* The innermost of the user's frames in `own` at which it parts from `other`; 0 if it never does.
 */
static size_t parting_frame(const struct stack *own, const struct stack *other) {
    size_t i = next_user_frame(own, 0);
    size_t j = next_user_frame(other, 0);
    while (i < own->count && j < other->count && is_same_line(&own->frames[i], &other->frames[j])) {
        i = next_user_frame(own, i + 1);
        j = next_user_frame(other, j + 1);
    }
    return i < own->count ? i : 0;
}

/* The file and the line come first, and a long name loses its start, so that they always show. */
static char *describe_frame(const struct frame *frame, size_t room) {
    if (!frame->line)
        return memory_copy(frame_place(frame).text);
    char *line =
        memory_format("%s%s%u", base_name(frame->file), line_separator(frame), frame->line);
    const char *shown = line;
    if (strlen(line) > room && room > strlen("..."))
        shown += strlen(line) - room + strlen("...");
    char *text = memory_format("%s%s in %s", shown == line ? "" : "...", shown,
                               shown_function_name(frame).text);
    free(line);
    return text;
}

/* Rows whose buffers come from one helper would all read alike, so each names its own caller. */
static char *describe_place(const struct top_table *table, const struct site *site, size_t room) {
    const struct frame *shown = site_main_frame(site);
    for (size_t i = 0; i < table->row_count && site->stack.count; i++) {
        const struct site *other = table->rows[i]->after;
        size_t parting = other->kind == site->kind ? parting_frame(&site->stack, &other->stack) : 0;
        if (&site->stack.frames[parting] > shown)
            shown = &site->stack.frames[parting];
    }
    char *frame = describe_frame(shown, room);
    char *place = NULL;
    if (!site->judged.suppressed && site_holder(site))
        place = memory_format("%s, %skept by %s", frame,
                              site_holder(site)->kept.count < site->live.count ? "partly " : "",
                              site_holder(site)->path);
    else if (!site->judged.suppressed && site->judged.owner == OWNER_USER)
        place = memory_copy(frame);
    else
        place =
            memory_format("%s [%s]", frame,
                          site->judged.suppressed ? "suppressed" : owner_names[site->judged.owner]);
    free(frame);
    return place;
}

static char *describe_row(const struct top_table *table, const struct site_change *row,
                          size_t columns) {
    const struct site *site = row->after;
    bool has_size = site->memory != MEMORY_NONE;
    struct figure live = format_bytes(site->live.bytes);
    struct figure count = format_count(site->live.count);
    struct figure change = format_bytes_change(row->bytes);
    if (!has_size)
        snprintf(change.text, sizeof change.text, "%+jd", (intmax_t)row->count);
    struct figure rate = has_size ? format_byte_rate(site->judged.trend.bytes_per_second)
                                  : format_count_rate(site->judged.trend.count_per_second);
    char trend[sizeof rate.text + 1];
    bool grows = site->judged.trend.verdict == VERDICT_GROWING;
    grows &= site->judged.trend.bytes_per_second > 0 || site->judged.trend.count_per_second > 0;
    snprintf(trend, sizeof trend, "%s%s", grows ? "+" : "",
             grows ? rate.text : verdict_names[site->judged.trend.verdict]);
    size_t taken = FIGURE_COLUMNS + (columns < WIDE_COLUMNS ? 0 : ORIGIN_COLUMNS);
    char *place = describe_place(table, site, columns > taken ? columns - taken : 0);
    char *line = join_cells((struct cells){has_size ? live.text : "-", count.text,
                                           row->bytes || row->count ? change.text : "", trend,
                                           kind_names[site->kind], site->api, place},
                            columns);
    free(place);
    return line;
}

static void print_rows(FILE *out, const struct top_table *table, size_t room, size_t columns) {
    size_t first = table->selected < room ? 0 : table->selected + 1 - room;
    size_t shown = 0;
    for (size_t i = first; i < table->row_count && shown < room; i++, shown++) {
        const struct site *site = table->rows[i]->after;
        bool is_alarming = site_is_growing(site);
        const char *look = table->colour && is_alarming ? RED : "";
        print_line(out, describe_row(table, table->rows[i], columns),
                   table->is_interactive && i == table->selected ? REVERSE : look, columns);
    }
    for (; table->is_interactive && shown < room; shown++)
        fputc('\n', out);
    if (!table->is_interactive && shown < table->row_count)
        fprintf(out, "and %s more sites\n", format_count(table->row_count - shown).text);
}

/* Fills exactly `room` rows. A long stack starts at the user's own line. */
static void print_stack(FILE *out, const struct top_table *table, size_t room, size_t columns) {
    const struct site *site = table->rows[table->selected]->after;
    size_t next = site->stack.count >= room && site->judged.user_frame > 0
                      ? (size_t)site->judged.user_frame
                      : 0;
    print_line(out, memory_format("%s, from:", site->api), table->colour ? BOLD : "", columns);
    for (size_t row = 1; row < room; row++, next++) {
        const struct frame *frame = next < site->stack.count ? &site->stack.frames[next] : NULL;
        if (frame)
            print_line(
                out, memory_format("  %c %s", frame->is_user ? '>' : ' ', frame_place(frame).text),
                "", columns);
        else
            fputc('\n', out);
    }
}

void top_table_print(FILE *out, const struct top_table *table, struct screen_size size) {
    const struct report *report = table->diff->after;
    const char *heading = table->colour ? BOLD : "";
    print_line(out, describe_process(report), heading, size.columns);
    print_line(out, describe_totals(report), "", size.columns);
    print_line(out, describe_gaps_or_pools(report), "", size.columns);
    print_line(
        out,
        join_cells((struct cells){"LIVE", "COUNT", "CHANGE", "TREND", "KIND", "CALL", "PLACE"},
                   size.columns),
        heading, size.columns);

    size_t frame_rows = HEADER_ROWS + FOOTER_ROWS;
    size_t room = size.rows > frame_rows ? size.rows - frame_rows : 1;
    size_t stack_room = table->shows_stack && table->row_count ? room / 2 : 0;
    print_rows(out, table, room - stack_room, size.columns);
    if (stack_room)
        print_stack(out, table, stack_room, size.columns);
    if (table->is_interactive)
        print_line(out,
                   memory_format("%s sites by %s | s size  g growth  c count  Enter stack  q quit",
                                 format_count(table->row_count).text,
                                 top_order_names[table->order]),
                   heading, size.columns);
}
