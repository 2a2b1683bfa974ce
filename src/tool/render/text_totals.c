/* The sums at the end of the text report: changes, and who and where the rest is. */
#include "tool/base/key_index.h"
#include "tool/model/sites.h"

#include "tool/base/figures.h"
#include "tool/known/libraries.h"
#include "tool/render/text_page.h"
#include "tool/render/wording.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ROWS = 6 };

struct weighed {
    struct amount weight;
    size_t index;
};

static int heaviest_first(const void *left_item, const void *right_item) {
    const struct weighed *left = left_item;
    const struct weighed *right = right_item;
    int order = larger_first(left->weight.bytes, right->weight.bytes);
    if (!order)
        order = larger_first(left->weight.count, right->weight.count);
    return order ? order : larger_first(right->index, left->index);
}

/* Sorts the rows, and returns how many of them weigh anything. */
static size_t rank(struct weighed *rows, size_t count) {
    qsort(rows, count, sizeof *rows, heaviest_first);
    while (count && !rows[count - 1].weight.bytes && !rows[count - 1].weight.count)
        count--;
    return count;
}

static void print_rest(struct page *page, size_t count) {
    if (count > page_limit(page, count, MAX_ROWS))
        page_line(page, INK_FAINT, "    ... and %s more", format_count(count - MAX_ROWS).text);
}

static const char *say_site(struct page *page, const struct site *site) {
    const char *text =
        report_format(page->arena, "%s %s", site->api, say_callers(page->arena, site));
    if (site->is_released)
        return report_format(page->arena, "%s (released, and held by commands)", text);
    if (site->judged.owner == OWNER_POOL)
        return report_format(page->arena, "%s (%s's pool)", text, site->judged.library);
    for (size_t i = 0; i < site->survivor_count && site->live.count == 1; i++)
        if (*site->survivors[i].label)
            return report_format(page->arena, "%s \"%s\"", text, site->survivors[i].label);
    return text;
}

static uint64_t magnitude(int64_t change) {
    return change < 0 ? -(uint64_t)change : (uint64_t)change;
}

void print_changes(struct page *page) {
    const struct report *report = page->report;
    if (!report->judged.has_previous || (report->reason == REASON_EXIT && !page->style.verbose))
        return;
    struct weighed *rows = report_alloc(page->arena, report->site_count, sizeof *rows);
    uint64_t total = 0;
    for (size_t i = 0; i < report->site_count; i++) {
        const struct site *site = &report->sites[i];
        rows[i] = (struct weighed){
            {magnitude(site->judged.bytes_change), magnitude(site->judged.count_change)}, i};
        total += memory_is_counted(site->memory) ? (uint64_t)site->judged.bytes_change : 0;
    }
    size_t count = rank(rows, report->site_count);
    page_heading(page,
                 report_format(page->arena, "Since the last report, %s ago: %s",
                               format_duration(report->time - report->judged.previous_time).text,
                               count ? format_bytes_change((int64_t)total).text : "no change"));
    for (size_t i = 0; i < page_limit(page, count, MAX_ROWS); i++) {
        const struct site *site = &report->sites[rows[i].index];
        page_line(
            page, INK_PLAIN, "  %10s  %s%s %s from %s",
            site->judged.bytes_change ? format_bytes_change(site->judged.bytes_change).text : "",
            site->judged.count_change < 0 ? "-" : "+", format_count(rows[i].weight.count).text,
            say_site_kind(page->arena, site, rows[i].weight.count), say_site(page, site));
    }
    print_rest(page, count);
}

static const char *say_owner(struct page *page, const struct site *site) {
    if (site->is_released)
        return "released, and held by commands";
    if (!*site->judged.library)
        return "kept by the runtime";
    if (site->judged.owner == OWNER_POOL)
        return report_format(page->arena, "in %s's %spool", site->judged.library,
                             site->kind == KIND_PINNED ? "pinned " : "");
    return report_format(page->arena, "%s by %s",
                         site->judged.owner == OWNER_RUNTIME ? "kept" : "managed",
                         site->judged.library);
}

static const char *say_size(struct page *page, struct amount amount) {
    return amount.bytes ? report_format(page->arena, "%s", format_bytes(amount.bytes).text)
                        : say_objects(page->arena, amount);
}

/* What is live and is no leak, such as "2 GiB in JAX's pool". */
static const char *say_apart(struct page *page) {
    const struct report *report = page->report;
    uint64_t *keys = report_alloc(page->arena, report->site_count, sizeof *keys);
    for (size_t i = 0; i < report->site_count; i++) {
        const struct site *site = &report->sites[i];
        if (site->judged.owner != OWNER_KEPT && site->judged.standing == STANDING_APART)
            keys[i] = key_with_text(1, say_owner(page, site));
    }
    struct groups groups = group_by_key(page->arena, keys, report->site_count);
    const char *list = "";
    for (size_t group = 0; group < groups.count; group++) {
        const int *members = group_members(&groups, group);
        struct amount sum = {0};
        for (size_t i = 0; i < group_size(&groups, group); i++) {
            const struct site *site = &report->sites[members[i]];
            amount_add(&sum, (struct amount){memory_is_counted(site->memory) ? site->live.bytes : 0,
                                             site->live.count});
        }
        list = say_next(page->arena, list,
                        report_format(page->arena, "%s %s", say_size(page, sum),
                                      say_owner(page, &report->sites[members[0]])));
    }
    struct amount kept = report->totals.judged.by_owner[OWNER_KEPT];
    if (kept.count)
        list = say_next(page->arena, list,
                        report_format(page->arena, "%s kept on purpose", say_size(page, kept)));
    return list;
}

static void print_pools(struct page *page) {
    const char *title = "Pools";
    for (size_t i = 0; i < page->report->pool_count; i++) {
        const struct pool *pool = &page->report->pools[i];
        if (!pool->peak_in_use_bytes && !pool->peak_reserved_bytes)
            continue;
        const char *in_use = pool->is_seen
                                 ? report_format(page->arena, "%s in use (peak %s)",
                                                 format_bytes(pool->in_use.bytes).text,
                                                 format_bytes(pool->peak_in_use_bytes).text)
                                 : "not seen into";
        const char *reserved = pool->peak_reserved_bytes
                                   ? report_format(page->arena, ", %s reserved (peak %s)",
                                                   format_bytes(pool->reserved_bytes).text,
                                                   format_bytes(pool->peak_reserved_bytes).text)
                                   : "";
        print_total(
            page, title,
            report_format(page->arena, "%s: %s%s", say_pool(page->arena, pool), in_use, reserved));
        title = "";
    }
}

/* The answer to "why is it so big?" */
static void print_holders(struct page *page) {
    const struct report *report = page->report;
    struct key_index paths = {0};
    struct weighed *rows = report_alloc(page->arena, report->site_count, sizeof *rows);
    const char **names = report_alloc(page->arena, report->site_count, sizeof *names);
    for (size_t i = 0; i < report->site_count && report->reason != REASON_EXIT; i++) {
        const struct site *site = &report->sites[i];
        const struct holder *holder = site_holder(site);
        if (!holder || !site->live.bytes)
            continue;
        const char *name = say_holder(page->arena, holder);
        size_t at = key_index_add(&paths, key_with_text(0, name));
        rows[at].index = at;
        names[at] = name;
        amount_add(&rows[at].weight,
                   holder->kept.bytes < site->live.bytes ? holder->kept : site->live);
    }
    size_t count = rank(rows, paths.count);
    for (size_t i = 0; i < page_limit(page, count, MAX_ROWS); i++)
        print_total(page, i ? "" : "Holders",
                    report_format(page->arena, "%s by %s", say_size(page, rows[i].weight),
                                  names[rows[i].index]));
    key_index_free(&paths);
}

static void print_devices(struct page *page) {
    const struct report *report = page->report;
    for (size_t i = 0; i < report->device_count; i++) {
        const struct device *device = &report->devices[i];
        if (page->style.verbose || (report->device_count > 1 && device->live.count))
            print_total(page, report_format(page->arena, "Device %d", device->ordinal),
                        report_format(page->arena, "%s on %s",
                                      say_objects(page->arena, device->live), device->name));
    }
}

static void print_threads(struct page *page) {
    const struct report *report = page->report;
    if (report->thread_count < 2 && !page->style.verbose)
        return;
    struct weighed *rows = report_alloc(page->arena, report->thread_count, sizeof *rows);
    for (size_t i = 0; i < report->thread_count; i++)
        rows[i] = (struct weighed){report->threads[i].live, i};
    size_t count = rank(rows, report->thread_count);
    for (size_t i = 0; i < page_limit(page, count, MAX_ROWS); i++) {
        const struct thread *thread = &report->threads[rows[i].index];
        print_total(page, i ? "" : "Threads",
                    report_format(page->arena, "%s from %s (%d%s)", say_size(page, thread->live),
                                  thread->name, thread->id, thread->ended ? ", ended" : ""));
    }
    if (count > page_limit(page, count, MAX_ROWS))
        print_total(
            page, "",
            report_format(page->arena, "... and %s more", format_count(count - MAX_ROWS).text));
}

void print_totals(struct page *page) {
    const struct totals *totals = &page->report->totals;
    print_total(page, "Set apart", say_apart(page));
    if (!page->report->since_mark)
        print_pools(page);
    print_holders(page);
    if (totals->by_memory[MEMORY_IMPORTED].count)
        print_total(page, "Imported",
                    report_format(page->arena, "%s, owned elsewhere and not in the total",
                                  say_objects(page->arena, totals->by_memory[MEMORY_IMPORTED])));
    if (totals->judged.suppressed.count)
        print_total(page, "Suppressed", say_objects(page->arena, totals->judged.suppressed));
    print_devices(page);
    print_threads(page);
}
