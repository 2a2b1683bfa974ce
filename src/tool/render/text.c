/* The text report. It opens with the total and the diagnosis, so that its first screen names the
 * line to fix. A finished program with nothing wrong gets one line. */
#include "tool/base/figures.h"
#include "tool/model/names.h"
#include "tool/render/text_page.h"
#include "tool/render/wording.h"

#include <string.h>

/* An interpreter is known by its script. */
static const char *say_program(struct page *page) {
    const struct process *process = &page->report->process;
    const char *name = process->command_count ? base_name(process->command[0]) : "the program";
    bool is_python = starts_with(name, "python");
    for (size_t i = 1; is_python && i < process->command_count; i++) {
        const char *argument = process->command[i];
        is_python =
            argument[0] == '-' && !matches_any(argument, PATTERNS("^-$", "^-c", "^-W", "^-X"));
        if (argument[0] != '-')
            name = base_name(argument);
    }
    if (process->rank >= 0)
        return report_format(page->arena, "%s (rank %d, pid %d)", name, process->rank,
                             process->pid);
    return report_format(page->arena, "%s (pid %d)", name, process->pid);
}

static const char *say_occasion(struct page *page) {
    const struct report *report = page->report;
    static const char *const events[REASON_COUNT] = {[REASON_EXIT] = "exited",
                                                     [REASON_SNAPSHOT] = "snapshot",
                                                     [REASON_ALLOCATION_FAILURE] =
                                                         "ran out of memory",
                                                     [REASON_ABRUPT] = "ended abruptly"};
    const char *program = say_program(page);
    if (report->reason == REASON_SNAPSHOT)
        return report_format(page->arena, "%s of %s", events[report->reason], program);
    return report_format(page->arena, "%s %s", program, events[report->reason]);
}

static void print_total_line(struct page *page) {
    const struct report *report = page->report;
    const struct totals *totals = &report->totals;
    struct amount live = {totals->live_bytes, totals->live_count};
    /* The context and modules that every CUDA program has would only puzzle. */
    if (!totals->judged.by_owner[OWNER_RUNTIME].bytes)
        live.count -= totals->judged.by_owner[OWNER_RUNTIME].count;
    page_line(page, INK_STRONG, "gpuleak: %s after %s with %s live%s%s", say_occasion(page),
              format_duration(report->time).text,
              live.count ? say_objects(page->arena, live) : "nothing",
              report->since_mark ? " since the mark" : "",
              totals->peak_bytes > live.bytes
                  ? report_format(page->arena, " (peak %s)", format_bytes(totals->peak_bytes).text)
                  : "");
}

static bool starts_its_line(const char *sentence) {
    return matches_any(sentence, PATTERNS("^Earlier", "^Still held"));
}

static void print_clean_line(struct page *page) {
    const struct report *report = page->report;
    const struct totals *totals = &report->totals;
    if (!report->site_count) {
        page_line(page, INK_PLAIN, "gpuleak: nothing was checked in %s: it made no GPU object.",
                  say_program(page));
        return;
    }
    uint64_t in_use = totals->judged.peak_in_use_bytes;
    page_text(page, INK_PLAIN, "gpuleak: %s in %s%s: %s allocation%s, peak %s%s.",
              report->judged.is_in_doubt ? "nothing is known to leak" : "no leaks",
              say_program(page), report->reason == REASON_ABRUPT ? ", which ended abruptly" : "",
              format_count(totals->allocations).text, totals->allocations == 1 ? "" : "s",
              format_bytes(in_use).text, in_use == totals->peak_bytes ? "" : " in use");
    if (totals->judged.suppressed.count)
        page_text(page, INK_PLAIN, " Suppressed: %s.",
                  say_objects(page->arena, totals->judged.suppressed));
    const char *apart = say_apart(page, true);
    if (*apart)
        page_text(page, INK_PLAIN, " Still live: %s.", apart);
    const struct text_list *said = &report->judged.diagnosis;
    for (size_t i = 1; i < said->count; i++)
        if (!starts_its_line(said->items[i]))
            page_text(page, INK_PLAIN, " %s", said->items[i]);
    for (size_t i = 0; i < report->judged.remarks.count; i++)
        page_text(page, INK_PLAIN, " Note: %s", report->judged.remarks.items[i]);
    page_newline(page);
    for (size_t i = 1; i < said->count; i++)
        if (starts_its_line(said->items[i]))
            page_line(page, INK_PLAIN, "%s", said->items[i]);
}

static void print_unused_suppressions(struct page *page) {
    const struct text_list *rules = &page->report->judged.unused_suppressions;
    for (size_t i = 0; i < rules->count; i++)
        page_line(page, INK_PLAIN, "gpuleak: unused suppression: %s", rules->items[i]);
}

static void print_notes(struct page *page) {
    for (size_t i = 0; i < page->report->judged.remarks.count; i++)
        print_total(page, "Note", page->report->judged.remarks.items[i]);
    if (page->lacks_lines)
        print_total(
            page, "Note",
            "To see source lines, build with -g and do not strip, or install the debug info.");
}

/* Source text, between backquotes, may hold anything. */
static const char *end_of_sentence(const char *text) {
    for (bool is_quoted = false; *text; text++) {
        is_quoted ^= *text == '`';
        if (!is_quoted && starts_with(text, ". "))
            return text;
    }
    return NULL;
}

/* The first sentence states the problem, and the others are set in under it. */
static void print_problem(struct page *page, const char *text, enum ink ink) {
    for (const char *indent = ""; *text; indent = "  ", ink = INK_PLAIN) {
        const char *stop = end_of_sentence(text);
        size_t length = stop ? (size_t)(stop - text) + 1 : strlen(text);
        page_line(page, ink, "%s%s", indent, report_text(page->arena, text, length));
        text += length + (stop != NULL);
    }
}

static void print_whole(struct page *page) {
    const struct report *report = page->report;
    page->source_root = find_source_root(page);
    print_total_line(page);
    page_newline(page);
    bool is_wrong = report->judged.needs_attention;
    for (size_t i = 0; i < report->judged.diagnosis.count; i++)
        print_problem(page, report->judged.diagnosis.items[i],
                      !i && is_wrong ? INK_WARNING : INK_PLAIN);
    print_entries(page);
    print_findings(page);
    print_changes(page);
    print_peak(page);
    page_newline(page);
    print_totals(page);
    if (!report->since_mark)
        print_footprint(page);
    print_notes(page);
}

void render_diagnosis(FILE *out, const struct report *report) {
    struct page page = {.out = out, .report = report, .arena = report_new()};
    for (size_t i = 0; i < report->judged.diagnosis.count; i++)
        print_problem(&page, report->judged.diagnosis.items[i], INK_PLAIN);
    report_free(page.arena);
}

void render_line(FILE *out, const struct report *report, const char *sentences) {
    struct page page = {.out = out, .report = report, .arena = report_new()};
    page_line(&page, INK_PLAIN, "gpuleak: %s after %s: %s", say_program(&page),
              format_duration(report->time).text, sentences);
    report_free(page.arena);
}

static bool is_one_line(const struct report *report) {
    bool is_over = report->reason == REASON_EXIT ||
                   (report->reason == REASON_ABRUPT &&
                    (!report->totals.live_bytes || report->process.exit_status == 0));
    return is_over && !report->judged.needs_attention;
}

void render_text(FILE *out, const struct report *report, struct text_style style) {
    struct page page = {.out = out, .report = report, .arena = report_new(), .style = style};
    if (is_one_line(report) && !style.verbose)
        print_clean_line(&page);
    else
        print_whole(&page);
    print_unused_suppressions(&page);
    report_free(page.arena);
}
