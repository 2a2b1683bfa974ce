/* What the memory was at the peak, or when it ran out. */
#include "tool/base/figures.h"
#include "tool/judge/classify.h"
#include "tool/render/account_words.h"
#include "tool/render/text_page.h"
#include "tool/render/wording.h"

#include <stdlib.h>

enum { MOST_ITEMS = 6, MOST_BLOCKS = 5, MOST_SAVINGS = 4 };

/* A row for less than this part of the total would only lengthen the table. */
enum { LEAST_SHARE = 200 };

static bool is_shown(const struct page *page, const struct account *account, uint64_t bytes) {
    return page->style.verbose || bytes >= account->total_bytes / LEAST_SHARE;
}

static void print_items(struct page *page, const struct account *account,
                        const struct account_part *part) {
    uint64_t rest = (uint64_t)part->bytes;
    for (size_t i = 0; i < page_limit(page, part->item_count, MOST_ITEMS); i++) {
        const struct account_item *item = &part->items[i];
        if (!is_shown(page, account, item->held.bytes) || item->held.bytes > rest)
            break;
        rest -= item->held.bytes;
        page_line(page, INK_PLAIN, "  %10s  %10s  %s", "", format_bytes(item->held.bytes).text,
                  say_item(page->arena, page->report, part->category, item));
    }
    if (rest && rest < (uint64_t)part->bytes && is_shown(page, account, rest))
        page_line(page, INK_FAINT, "  %10s  %10s  in smaller ones", "", format_bytes(rest).text);
}

static void print_part(struct page *page, const struct account *account,
                       const struct account_part *part) {
    bool is_one = part->item_count &&
                  part->items->held.bytes >= (uint64_t)(part->bytes - part->bytes / LEAST_SHARE);
    page_line(page, INK_PLAIN, "  %10s  %s%s%s",
              part->bytes < 0 ? format_bytes_change(part->bytes).text
                              : format_bytes((uint64_t)part->bytes).text,
              say_category(part->category), part->is_beside ? ", beside that figure" : "",
              is_one ? say_after(page->arena, ": ",
                                 say_item(page->arena, page->report, part->category, part->items))
                     : "");
    if (!is_one && part->item_count)
        print_items(page, account, part);
}

static void print_parts(struct page *page, const struct account *account) {
    int64_t rest = 0;
    for (size_t i = 0; i < account->part_count; i++) {
        const struct account_part *part = &account->parts[i];
        if (is_shown(page, account, (uint64_t)llabs(part->bytes)))
            print_part(page, account, part);
        else if (!part->is_beside)
            rest += part->bytes;
    }
    if (rest > 0 && (uint64_t)rest >= account->total_bytes / LEAST_SHARE / 10)
        page_line(page, INK_FAINT, "  %10s  in smaller parts", format_bytes((uint64_t)rest).text);
}

/* Without their shapes, the rows above have said as much. */
static void print_largest(struct page *page, const struct account *account) {
    bool has_shapes = false;
    for (size_t i = 0; i < account->largest_count; i++)
        has_shapes |= account->largest[i].shape.count > 0;
    if (has_shapes)
        page_heading(page, "The largest tensors then");
    for (size_t i = 0; has_shapes && i < page_limit(page, account->largest_count, MOST_BLOCKS);
         i++) {
        const struct large_block *block = &account->largest[i];
        page_line(page, INK_PLAIN, "  %10s  %s%s", format_bytes(block->bytes).text,
                  block->count > 1
                      ? report_format(page->arena, "each of %s: ", format_count(block->count).text)
                      : "",
                  say_large_block(page->arena, page->report, block));
    }
}

static void print_savings(struct page *page, const struct account *account) {
    if (!account->saving_count)
        return;
    page_heading(page, "What could go");
    page_line(page, INK_PLAIN, "  %s", say_idle(page->arena, page->report));
    for (size_t i = 0; i < page_limit(page, account->saving_count, MOST_SAVINGS); i++)
        print_sentences(page, "  ",
                        say_saving(page->arena, page->report, account, &account->savings[i]),
                        INK_PLAIN);
}

static const char *say_total(struct page *page, const struct account *account) {
    return report_format(page->arena, "%s%s%s", account->is_estimate ? "about " : "",
                         format_bytes(account->total_bytes).text,
                         account->is_drivers ? " as the driver counts it" : "");
}

static const char *say_moment(struct page *page) {
    const struct report *report = page->report;
    const char *phase = "";
    for (size_t i = 0; i < report->phase_count; i++)
        if (report->phases[i].start <= report->judged.peak.time)
            phase = report->phases[i].name;
    return report_format(page->arena, ", after %s%s",
                         format_duration(report->judged.peak.time).text,
                         *phase ? report_format(page->arena, ", in the phase \"%s\"", phase) : "");
}

void print_accounts(struct page *page, bool is_peak_wanted) {
    const struct report *report = page->report;
    const struct account *failure = &report->judged.failure, *peak = &report->judged.peak;
    bool is_asked_for = page->style.peak || page->style.verbose;
    if (failure->part_count) {
        page_heading(page, report_format(page->arena, "When memory ran out, it had %s",
                                         say_total(page, failure)));
        print_parts(page, failure);
        print_largest(page, failure);
    }
    if (!peak->part_count ||
        !(is_asked_for || (!failure->part_count && (is_peak_wanted || peak_is_much_idle(report)))))
        return;
    page_heading(page, report_format(page->arena, "The peak was %s%s", say_total(page, peak),
                                     say_moment(page)));
    print_parts(page, peak);
    if (is_asked_for || peak_is_much_idle(report)) {
        print_largest(page, peak);
        print_savings(page, peak);
    }
}
