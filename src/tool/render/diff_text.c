#include "tool/compare/diff.h"

#include "tool/base/figures.h"
#include "tool/render/listing.h"
#include "tool/render/site_place.h"

#include <stdlib.h>
#include <string.h>

/* Each limit holds for sites with a size and, apart, for those without: none hides the other. */
enum { GROWN_SHOWN = 10, SHRUNK_SHOWN = 5, INDENT = 14 };

static void print_figures(FILE *out, const struct site_change *change) {
    struct amount before = change->from, after = change->to;
    fprintf(out, "%*s", INDENT, "");
    if (before.bytes || after.bytes)
        fprintf(out, "%s -> %s, ", format_bytes(before.bytes).text, format_bytes(after.bytes).text);
    fprintf(out, "%s -> %s live", format_count(before.count).text, format_count(after.count).text);
    if (change->count)
        fprintf(out, " (%c%s)", change->count > 0 ? '+' : '-',
                format_count(llabs(change->count)).text);
}

/* The line that the frame to fix had before, if that was another; else 0. */
static uint32_t former_line(const struct site *before, const struct site *after) {
    const struct frame *now = site_main_frame(after);
    const struct frame *then = before->stack.count == after->stack.count && after->stack.count
                                   ? &before->stack.frames[now - after->stack.frames]
                                   : site_main_frame(before);
    return then->line != now->line && strcmp(then->function, now->function) == 0 ? then->line : 0;
}

static void print_remarks(FILE *out, const struct site_change *change) {
    const struct site *before = change->before, *after = change->after;
    if (change->stack_count > 1)
        fprintf(out, "; %s stacks", format_count(change->stack_count).text);
    if (!before || !after)
        fputs(after ? "; a new site" : "; the site is gone", out);
    else if (former_line(before, after))
        fprintf(out, "; was at line %u", former_line(before, after));
    if (after && after->live.count && after->judged.trend.verdict != VERDICT_UNDECIDED)
        fprintf(out, "; %s", verdict_names[after->judged.trend.verdict]);
    if (after && after->judged.suppressed)
        fputs("; suppressed", out);
    fputc('\n', out);
}

static void print_change(FILE *out, struct text_style style, const struct site_change *change,
                         enum emphasis emphasis) {
    struct figure figure = format_bytes_change(change->bytes);
    if (!change->bytes)
        snprintf(figure.text, sizeof figure.text, "%c%.30s", change->count > 0 ? '+' : '-',
                 format_count(llabs(change->count)).text);
    listing_print(out, style, emphasis, "%*s  ", INDENT - 2, figure.text);
    listing_site(out, style, change->after ? change->after : change->before, INDENT);
    print_figures(out, change);
    print_remarks(out, change);
}

static void print_section(FILE *out, struct text_style style, const struct diff *diff, bool grown) {
    size_t count = grown ? diff->grown_count : diff->shrunk_count;
    size_t limit = grown ? GROWN_SHOWN : SHRUNK_SHOWN;
    size_t with_size = 0, without_size = 0, left_out = 0;
    if (!count)
        return;
    fprintf(out, "\n%s, most first:\n", grown ? "Grew" : "Shrank");
    for (size_t i = 0; i < count; i++) {
        const struct site_change *change = &diff->entries[grown ? i : diff->entry_count - 1 - i];
        size_t *shown = change->bytes ? &with_size : &without_size;
        if (style.verbose || ++*shown <= limit)
            print_change(out, style, change, grown ? EMPHASIS_BAD : EMPHASIS_GOOD);
        else
            left_out++;
    }
    if (left_out)
        fprintf(out, "%*sand %s more; --verbose lists them\n", INDENT, "",
                format_count(left_out).text);
}

void diff_render_text(FILE *out, const struct diff *diff, struct text_style style) {
    listing_opening(out, style, diff_as_report(diff));
    print_section(out, style, diff, true);
    print_section(out, style, diff, false);
}
