#include "shared/options.h"
#include "tool/base/clock.h"
#include "tool/base/memory.h"
#include "tool/base/stream.h"
#include "tool/base/terminal.h"
#include "tool/cli/target.h"
#include "tool/cli/top_table.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct screen_size plain_size = {.rows = 45, .columns = 240};

static const struct flag flags[] = {
    {.name = "sort", .argument = "ORDER", .help = "size (default), growth or count"},
    {.name = "interval", .argument = "TIME", .help = "between refreshes (default: 1s)"},
    {.name = "count",
     .letter = 'n',
     .argument = "N",
     .help = "print N tables as plain text, or until the process ends"},
    {0},
};

struct top {
    struct target target;
    struct top_table table;
    struct report *first, *latest;
    const char *error;
    int64_t period, next_refresh;
    long count; /* 0 for the live view */
};

static bool has_ended(const struct top *top) {
    return top->latest->reason != REASON_SNAPSHOT;
}

static bool refresh(struct top *top) {
    int64_t started = now_ns();
    struct report *report = target_report(&top->target, NULL, &top->error);
    if (!report)
        return false;
    top_table_clear(&top->table);
    if (top->latest != top->first)
        report_free(top->latest);
    top->latest = report;
    top->first = top->first ? top->first : report;
    top_table_fill(&top->table, top->first, top->latest);
    /* With a million handles, rest for at least as long as the reading took. */
    int64_t taken = now_ns() - started;
    top->next_refresh = started + (2 * taken > top->period ? 2 * taken : top->period);
    return true;
}

static void draw(const struct top_table *table) {
    struct text text = {0};
    FILE *out = memory_stream(&text.bytes, &text.size);
    top_table_print(out, table, screen_size());
    fclose(out);
    screen_show(text.bytes);
    free(text.bytes);
}

static void obey(struct top_table *table, int key) {
    size_t step = key == KEY_PAGE_UP || key == KEY_PAGE_DOWN ? screen_size().rows / 2 : 1;
    size_t last = table->row_count ? table->row_count - 1 : 0;
    if (key == KEY_UP || key == KEY_PAGE_UP || key == 'k')
        table->selected = table->selected > step ? table->selected - step : 0;
    if (key == KEY_DOWN || key == KEY_PAGE_DOWN || key == 'j')
        table->selected = table->selected + step < last ? table->selected + step : last;
    if (key == '\n')
        table->shows_stack = !table->shows_stack;
    for (enum top_order order = 0; order < TOP_ORDER_COUNT; order++) {
        if (key == top_order_names[order][0]) {
            top_table_sort(table, order);
            table->selected = 0;
        }
    }
}

/* Returns whether the user left before the process did. */
static bool show_live(struct top *top) {
    while (!has_ended(top)) {
        draw(&top->table);
        int key = screen_read_key(top->next_refresh);
        if (key == 'q' || key == KEY_QUIT)
            return true;
        obey(&top->table, key);
        if (now_ns() >= top->next_refresh && !refresh(top))
            break;
    }
    return false;
}

static void show_plain(struct top *top, struct screen_size size) {
    for (long shown = 1;; shown++) {
        top_table_print(stdout, &top->table, size);
        if (shown >= top->count || has_ended(top) || putchar('\n') == EOF || fflush(stdout) != 0)
            return;
        int64_t left = top->next_refresh - now_ns();
        sleep_ns(left > 0 ? left : 0);
        if (!refresh(top))
            return;
    }
}

static void show(struct top *top) {
    struct top_table *table = &top->table;
    table->colour = terminal_wants_colour(STDOUT_FILENO);
    if (!top->count && screen_enter()) {
        table->is_interactive = true;
        bool user_left = show_live(top);
        screen_leave();
        if (user_left)
            return;
        /* The last table stays, for whoever was not looking when the process died. */
        table->is_interactive = table->shows_stack = false;
        table->selected = 0;
    }
    show_plain(top, isatty(STDOUT_FILENO) ? screen_size() : plain_size);
}

static int read_flags(struct top *top, const struct invocation *invocation) {
    const char *sort = flag_value(invocation, "sort");
    enum top_order *order = &top->table.order;
    while (sort && strcasecmp(sort, top_order_names[*order]) != 0)
        if (++*order == TOP_ORDER_COUNT)
            return usage_error(invocation->command, "--sort %s: expected size, growth or count",
                               sort);

    const char *count = flag_value(invocation, "count");
    char *end = NULL;
    if (count && ((top->count = strtol(count, &end, 10)) < 1 || *end))
        return usage_error(invocation->command, "--count %s: expected 1 or more", count);

    const char *interval = flag_value(invocation, "interval");
    struct options options = {.interval = 1};
    for (const struct option_spec *spec = option_specs; interval && spec->variable; spec++) {
        const char *expected =
            strcmp(spec->flag, "interval") == 0 ? option_set(&options, spec, interval) : NULL;
        if (expected)
            return usage_error(invocation->command, "--interval %s: expected %s", interval,
                               expected);
    }
    top->period = (int64_t)(options.interval * (double)SECOND);
    return 0;
}

static int watch_live(const struct invocation *invocation) {
    struct top top = {0};
    if (read_flags(&top, invocation) != 0 || !target_open(&top.target, invocation, false))
        return STATUS_TROUBLE;
    target_ask_for_holders(&top.target);
    if (refresh(&top))
        show(&top);
    if (top.error)
        complain("process %d: %s", top.target.pid, top.error);
    top_table_clear(&top.table);
    if (top.latest != top.first)
        report_free(top.latest);
    report_free(top.first);
    target_close(&top.target);
    return top.error ? STATUS_TROUBLE : close_output(stdout, "the table");
}

const struct command top_command = {
    .name = "top",
    .operands = "[PID]",
    .summary = "watch the sites of a running process, by size or by growth",
    .description =
        "A live view of a process that runs under gpuleak. CHANGE is since the view began, and\n"
        "TREND is the verdict, or the rate of a growing site. Keys: s, g and c sort by size,\n"
        "growth and count; the arrows choose a site; Enter shows its stack; q quits.\n"
        "Where the output is not a terminal, it prints one table. Without a PID, it takes your "
        "one\n"
        "watched process, or lists them.",
    .flags = flags,
    .most_operands = 1,
    .perform = watch_live,
};
