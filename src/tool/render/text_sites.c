/* The numbered part of the text report: sites and findings, each with its stacks. */
#include "tool/base/figures.h"
#include "tool/model/sites.h"
#include "tool/render/text_page.h"
#include "tool/render/wording.h"

#include <string.h>

enum {
    MAX_ENTRIES = 8,
    MAX_ENTRIES_WITHOUT_SIZE = 3, /* beyond those, so that bytes never crowd them out */
    MAX_FINDINGS = 5,
    MAX_RETAINS = 2,
    MAX_LABELS = 4,
    MAX_HOLDERS = 2,
    MAX_HOLDS = 3,
    MAX_HOLD_DEPTH = 4,
};

static const char *say_origin(struct page *page, const struct site *site) {
    if (site->judged.owner == OWNER_POOL)
        return report_format(page->arena, "%s in %s's pool", site->api, site->judged.library);
    if (*site->judged.library && site->kind != KIND_HANDLE && site->kind != KIND_POOL_BLOCK)
        return report_format(page->arena, "%s in %s", site->api, site->judged.library);
    return site->api;
}

static const char *say_caveat(const struct site *site) {
    if (site->judged.owner == OWNER_KEPT)
        return " (kept on purpose)";
    if (site->is_released)
        return " (released, and held by commands)";
    return site->memory == MEMORY_IMPORTED ? " (imported)" : "";
}

static void print_title(struct page *page, const struct entry *entry, size_t number) {
    const struct site *site = entry->site;
    const struct finding *freed = entry->freed_at_shutdown;
    page_newline(page);
    page_text(page, INK_STRONG, "%2zu. %s from %s%s: ", number,
              say_site_amount(page->arena, site, entry->size), say_origin(page, site),
              say_caveat(site));
    if (entry->trend.verdict == VERDICT_GROWING)
        page_text(page, entry->standing == STANDING_GROWING ? INK_WARNING : INK_ALARM, "growing");
    else if (entry->standing == STANDING_PILED_UP && entry->live.count <= entry->size.count / 2)
        page_text(page, INK_WARNING, "released since");
    else if (entry->standing == STANDING_STILL_HELD)
        page_text(page, INK_PLAIN, "still held");
    else if (entry->standing == STANDING_UNRELEASED)
        page_text(page, INK_WARNING, "unreleased, %s", verdict_names[entry->trend.verdict]);
    else
        page_text(page, INK_PLAIN, "%s", verdict_names[entry->trend.verdict]);
    if (freed)
        page_text(page, INK_PLAIN, ", %s", finding_names[freed->type]);
    page_newline(page);
}

static void print_labels(struct page *page, const struct site *site) {
    const char *labels = "";
    const char *previous = "";
    size_t count = 0;
    for (size_t i = 0; i < site->survivor_count && count <= page_limit(page, SIZE_MAX, MAX_LABELS);
         i++) {
        const char *label = site->survivors[i].label;
        if (!*label || strcmp(label, previous) == 0)
            continue;
        bool is_too_many = count++ == page_limit(page, SIZE_MAX, MAX_LABELS);
        labels = say_next(page->arena, labels,
                          is_too_many ? "..." : report_format(page->arena, "\"%s\"", label));
        previous = label;
    }
    if (*labels)
        page_line(page, INK_PLAIN, "    Labelled %s.", labels);
}

static const char *say_hold(const struct entry *entry, const struct holder *holder) {
    if (holder->cause == CAUSE_OVERWRITTEN)
        return "The newest is in";
    if (holder_has_step(holder, STEP_UNTYPED))
        return "Reachable from";
    return entry->site->live.count || entry->freed_at_shutdown ||
                   entry->standing == STANDING_GROWING
               ? "Kept by"
               : "It was kept by";
}

static void print_circumstances(struct page *page, const struct entry *entry) {
    const struct report *report = page->report;
    const struct site *site = entry->site;
    bool is_leak = entry->standing <= STANDING_UNRELEASED;
    print_labels(page, site);
    for (size_t i = 0;
         i < page_limit(page, site->holder_count, MAX_HOLDERS) &&
         site->holders[i].cause != CAUSE_GLOBAL && !holder_is_outdated(site, &site->holders[i]);
         i++)
        page_line(page, INK_PLAIN, "    %s %s: %s when last seen.",
                  say_hold(entry, &site->holders[i]), say_holder(page->arena, &site->holders[i]),
                  say_site_amount(page->arena, site, site->holders[i].kept));
    if (entry->companion)
        page_line(page, INK_PLAIN, "    With them: %s from %s.",
                  say_amount(page->arena, entry->companion->kind, entry->companion->pile.top),
                  entry->companion->api);
    if (*site->phase)
        page_line(page, INK_PLAIN, "    First made in the phase \"%s\".", site->phase);
    if (report->device_count > 1 && site->device >= 0)
        page_line(page, INK_PLAIN, "    On device %d, %s.", report->devices[site->device].ordinal,
                  report->devices[site->device].name);
    if (site->of_ended_threads.count && site->of_ended_threads.count >= site->live.count)
        page_detail(page, "All of it was made by threads that have ended.");
    else if (site->of_ended_threads.count)
        page_line(page, INK_PLAIN, "    Of this, %s came from threads that have ended.",
                  say_amount(page->arena, site->kind, site->of_ended_threads));
    if (entry->member_count > 1)
        page_line(page, INK_PLAIN, "    This is the largest of %s call stacks.",
                  format_count(entry->member_count).text);
    for (size_t i = 0; i < page_limit(page, site->retain_count, is_leak ? MAX_RETAINS : 0); i++) {
        page_line(page, INK_PLAIN, "    Retained by %s:", site->retains[i].api);
        print_stack(page, &site->retains[i].stack, -1);
    }
}

/* For each site, the findings of what it holds. */
struct holdings {
    int *first; /* by site: 1 + an index into the findings, or 0 */
    int *next;  /* by finding, likewise */
};

static struct holdings find_holdings(struct page *page) {
    const struct report *report = page->report;
    struct holdings holdings = {report_alloc(page->arena, report->site_count, sizeof(int)),
                                report_alloc(page->arena, report->finding_count, sizeof(int))};
    for (size_t i = report->finding_count; i-- > 0;) {
        const struct finding *finding = &report->findings[i];
        if (finding->type == FINDING_HELD && finding->holder != NO_SITE &&
            finding->site != NO_SITE) {
            holdings.next[i] = holdings.first[finding->holder];
            holdings.first[finding->holder] = (int)i + 1;
        }
    }
    return holdings;
}

/* Follows the chain from the holder outwards. Nearly everything holds its context, so a single one
 * gets no stack. */
static void print_holdings(struct page *page, const struct holdings *holdings, int holder) {
    const struct report *report = page->report;
    for (int depth = 0; depth < MAX_HOLD_DEPTH && holdings->first[holder]; depth++) {
        size_t shown = 0;
        for (int at = holdings->first[holder]; at && shown < page_limit(page, SIZE_MAX, MAX_HOLDS);
             at = holdings->next[at - 1], shown++) {
            const struct finding *hold = &report->findings[at - 1];
            const struct site *site = &report->sites[hold->site];
            if (site->kind == KIND_CONTEXT && hold->count == 1 && !page->style.verbose)
                continue;
            page_line(
                page, INK_PLAIN, "    Released, but held by %s %s: %s from %s",
                depth ? "that" : "this", say_kind(page->arena, report->sites[holder].kind, 1),
                say_amount(page->arena, site->kind, (struct amount){hold->bytes, hold->count}),
                site->api);
            print_stack(page, &site->stack, site->judged.user_frame);
        }
        holder = report->findings[holdings->first[holder] - 1].site;
    }
}

static void print_entry(struct page *page, const struct entry *entry, size_t number,
                        const struct holdings *holdings) {
    const struct site *site = entry->site;
    print_title(page, entry, number);
    print_stack(page, &site->stack, site->judged.user_frame);
    if (*site->judged.source)
        page_line(page, INK_PLAIN, "    | %s", site->judged.source);
    if (entry->trend.verdict == VERDICT_GROWING)
        page_detail(page, draw_chart(page, entry));
    if (entry->trend.verdict == VERDICT_GROWING || page->style.verbose ||
        (entry->trend.verdict != VERDICT_STEADY && entry->standing == STANDING_IN_USE))
        page_detail(page, entry->trend.evidence);
    print_circumstances(page, entry);
    print_holdings(page, holdings, (int)(site - page->report->sites));
    if (entry->standing <= STANDING_UNRELEASED)
        page_detail(page, entry_advice(entry));
}

static bool has_size(const struct entry *entry) {
    return entry->size.bytes || entry->held_bytes;
}

/* The queues, kernels and events that any running program has get a line each. */
static bool is_routine(const struct page *page, const struct entry *entry) {
    return (entry->standing == STANDING_IN_USE || entry->standing == STANDING_STILL_HELD) &&
           !has_size(entry) && !page->style.verbose;
}

/* Before the end, where a pool took its memory helps to answer why there is so much. */
static bool is_left_to_the_totals(const struct page *page, const struct entry *entry) {
    bool is_telling = page->report->reason != REASON_EXIT && has_size(entry) &&
                      entry->site->judged.user_frame >= 0 &&
                      !site_is_seen_reserve(page->report, entry->site) &&
                      entry->site->judged.owner != OWNER_RUNTIME;
    return entry->standing == STANDING_APART && !is_telling && !page->style.verbose;
}

static void print_routine_objects(struct page *page, struct entries entries) {
    size_t count = 0;
    for (size_t i = 0; i < entries.count; i++) {
        const struct entry *entry = &entries.items[i];
        if (!is_routine(page, entry) || count++ >= MAX_ENTRIES)
            continue;
        if (count == 1)
            page_heading(page, "Also live, without a size");
        page_line(page, INK_PLAIN, "    %s from %s %s: %s",
                  say_amount(page->arena, entry->site->kind, entry->live), entry->site->api,
                  say_place(page->arena, entry->site), verdict_names[entry->trend.verdict]);
    }
    if (count > MAX_ENTRIES)
        page_line(page, INK_FAINT, "    ... and %s more", format_count(count - MAX_ENTRIES).text);
}

void print_entries(struct page *page) {
    struct entries entries = entries_of(page->arena, page->report);
    struct holdings holdings = find_holdings(page);
    size_t shown = 0;
    size_t without_size = 0;
    size_t hidden = 0;
    struct amount rest = {0};
    for (size_t i = 0; i < entries.count; i++) {
        const struct entry *entry = &entries.items[i];
        if (is_routine(page, entry) || is_left_to_the_totals(page, entry))
            continue;
        if (shown < page_limit(page, SIZE_MAX, MAX_ENTRIES) ||
            (!has_size(entry) && without_size < MAX_ENTRIES_WITHOUT_SIZE)) {
            print_entry(page, entry, ++shown, &holdings);
            without_size += !has_size(entry);
        } else {
            hidden++;
            amount_add(&rest, entry->size);
        }
    }
    if (hidden) {
        page_newline(page);
        page_line(page, INK_PLAIN,
                  "... and %s more, with %s. gpuleak report --verbose shows all of a JSON report.",
                  format_count(hidden).text, say_objects(page->arena, rest));
    }
    print_routine_objects(page, entries);
}

static void print_finding(struct page *page, const struct finding *finding) {
    const struct site *site = finding->site == NO_SITE ? NULL : &page->report->sites[finding->site];
    page_newline(page);
    page_text(page, INK_WARNING, "%s", finding_names[finding->type]);
    page_line(page, INK_STRONG, ": %s, %s", finding->api, say_times(page->arena, finding->count));
    page_detail(page, finding->judged.message);
    print_stack(page, finding->type == FINDING_CHURN && site ? &site->stack : &finding->stack, -1);
    if (site && (finding->type == FINDING_FAILED_RELEASE ||
                 (finding->type == FINDING_LATE_RELEASE && page->style.verbose))) {
        page_line(page, INK_PLAIN,
                  "    The %s was made by %s:", say_kind(page->arena, site->kind, 1), site->api);
        print_stack(page, &site->stack, site->judged.user_frame);
    }
    page_detail(page, finding->judged.advice);
}

/* Holds and what was freed at shutdown are printed with their sites. */
void print_findings(struct page *page) {
    static const enum finding_type types[] = {FINDING_ALLOCATION_FAILURE, FINDING_FAILED_RELEASE,
                                              FINDING_LATE_RELEASE, FINDING_CHURN};
    const struct report *report = page->report;
    for (size_t type = 0; type < sizeof types / sizeof *types; type++) {
        size_t count = 0;
        for (size_t i = 0; i < report->finding_count; i++) {
            const struct finding *finding = &report->findings[i];
            if (finding->type == types[type] && (page->style.verbose || finding->judged.matters) &&
                count++ < page_limit(page, SIZE_MAX, MAX_FINDINGS))
                print_finding(page, finding);
        }
        if (count > page_limit(page, count, MAX_FINDINGS))
            page_line(page, INK_PLAIN, "... and %s more like it.",
                      format_count(count - MAX_FINDINGS).text);
    }
}
