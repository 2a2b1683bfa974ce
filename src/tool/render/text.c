/* The text report. It opens with the total and the diagnosis, so that its first screen names the
 * line to fix. A finished program with nothing wrong gets one line. */
#include "tool/base/figures.h"
#include "tool/model/names.h"
#include "tool/render/text_page.h"
#include "tool/render/wording.h"

#include <string.h>

/* An interpreter is known by its script. */
static const char *name_of_program(const struct process *process) {
    const char *name = process->command_count ? base_name(process->command[0]) : "the program";
    bool is_python = starts_with(name, "python");
    for (size_t i = 1; is_python && i < process->command_count; i++) {
        const char *argument = process->command[i];
        is_python =
            argument[0] == '-' && !matches_any(argument, PATTERNS("^-$", "^-c", "^-W", "^-X"));
        if (argument[0] != '-')
            name = base_name(argument);
    }
    return name;
}

static const char *say_process(struct page *page, const char *name) {
    const struct process *process = &page->report->process;
    if (process->rank >= 0)
        return report_format(page->arena, "%s (rank %d, pid %d)", name, process->rank,
                             process->pid);
    return report_format(page->arena, "%s (pid %d)", name, process->pid);
}

static const char *say_program(struct page *page) {
    return say_process(page, name_of_program(&page->report->process));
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

/* A framework's figure is the one that the framework itself gives. */
static const char *say_peak(struct page *page) {
    const struct report *report = page->report;
    const struct account *peak = &report->judged.peak;
    const struct pool *main = NULL;
    for (const struct pool *pool = report->pools; pool < report->pools + report->pool_count; pool++)
        if (pool->is_seen && !pool->is_on_host && pool->peak_reserved_bytes &&
            pool->peak_in_use_bytes > (main ? main->peak_in_use_bytes : 0))
            main = pool;
    struct figure own = format_bytes(main ? main->peak_in_use_bytes : report->totals.peak_bytes);
    struct figure all = format_bytes(peak->total_bytes);
    const char *text = report_format(
        page->arena, "peak %s%s", own.text,
        main ? report_format(page->arena, " in %s", say_pool(page->arena, main)) : "");
    if (strcmp(own.text, all.text) == 0 || (!main && peak->total_bytes < report->totals.peak_bytes))
        return text;
    bool is_context = peak->part_count && peak->parts->category == CATEGORY_CONTEXT;
    return report_format(page->arena, "%s, %s %s", text, all.text,
                         is_context && !main ? "with the CUDA context" : "in all");
}

static bool needs_no_word(const char *sentence) {
    return matches_any(sentence,
                       PATTERNS("^Behind the peak", "^The driver counts", "^The host holds",
                                "^The reserve of", "^The most is", "^Idle"));
}

/* To fit, it leaves out the count, and then the end of the program's name. */
static const char *say_no_leaks(struct page *page) {
    enum { COLUMNS = 120, SHORTEST_NAME = 8 };
    const struct report *report = page->report;
    const char *name = name_of_program(&report->process);
    const char *count = report_format(page->arena, "%s allocation%s, ",
                                      format_count(report->totals.allocations).text,
                                      report->totals.allocations == 1 ? "" : "s");
    const char *peak = say_peak(page);
    for (size_t length = strlen(name);;) {
        const char *shown =
            report_format(page->arena, "%.*s%s", (int)length, name, name[length] ? "..." : "");
        const char *line = report_format(
            page->arena, "gpuleak: %s in %s%s: %s%s.",
            report->judged.is_in_doubt ? "nothing is known to leak" : "no leaks",
            say_process(page, shown),
            report->reason == REASON_ABRUPT ? ", which ended abruptly" : "", count, peak);
        if (strlen(line) <= COLUMNS || (!*count && length <= SHORTEST_NAME))
            return line;
        length -= !*count;
        while (length && (name[length] & 0xc0) == 0x80) /* inside a character */
            length--;
        count = "";
    }
}

static void print_clean_line(struct page *page) {
    const struct report *report = page->report;
    if (!report->site_count) {
        page_line(page, INK_PLAIN, "gpuleak: nothing was checked in %s: it made no GPU object.",
                  say_program(page));
        return;
    }
    struct amount suppressed = report->totals.judged.suppressed;
    page_line(page, INK_PLAIN, "%s%s", say_no_leaks(page),
              suppressed.count ? report_format(page->arena, " Suppressed: %s.",
                                               say_objects(page->arena, suppressed))
                               : "");
    const struct text_list *said = &report->judged.diagnosis;
    for (size_t i = 1; i < said->count; i++)
        if (!needs_no_word(said->items[i]))
            page_line(page, INK_PLAIN, "%s", said->items[i]);
    for (size_t i = 0; i < report->judged.remarks.count; i++)
        if (!starts_with(report->judged.remarks.items[i], "A search for holders"))
            page_line(page, INK_PLAIN, "Note: %s", report->judged.remarks.items[i]);
    if (report->judged.failure.part_count) {
        const struct finding *failure = &report->findings[report->judged.failure.finding];
        print_sentences(page, "",
                        report_format(page->arena, "%s The program went on. %s",
                                      failure->judged.message, failure->judged.advice),
                        INK_PLAIN);
    }
    print_accounts(page, false);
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

/* Where the peak is about what is live, the sites have told it. */
static bool has_fallen_from_peak(const struct report *report) {
    const struct totals *totals = &report->totals;
    uint64_t peak = totals->judged.peak_in_use_bytes;
    return peak - peak / 10 > (peak != totals->peak_bytes ? totals->by_memory[MEMORY_POOLED].bytes
                                                          : totals->live_bytes);
}

static bool was_killed(const struct report *report) {
    return report->reason == REASON_ABRUPT && report->process.exit_status < 0;
}

static void print_whole(struct page *page) {
    const struct report *report = page->report;
    page->source_root = find_source_root(page);
    print_total_line(page);
    page_newline(page);
    bool is_wrong = report->judged.needs_attention;
    for (size_t i = 0; i < report->judged.diagnosis.count; i++)
        print_sentences(page, "", report->judged.diagnosis.items[i],
                        !i && is_wrong ? INK_WARNING : INK_PLAIN);
    if (report->judged.failure.part_count)
        print_accounts(page, false);
    print_entries(page);
    print_findings(page);
    print_changes(page);
    if (!report->judged.failure.part_count)
        print_accounts(page, has_fallen_from_peak(report) || was_killed(report));
    page_newline(page);
    print_totals(page);
    if (!report->since_mark)
        print_footprint(page);
    print_notes(page);
}

void render_diagnosis(FILE *out, const struct report *report) {
    struct page page = {.out = out, .report = report, .arena = report_new()};
    for (size_t i = 0; i < report->judged.diagnosis.count; i++)
        print_sentences(&page, "", report->judged.diagnosis.items[i], INK_PLAIN);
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
