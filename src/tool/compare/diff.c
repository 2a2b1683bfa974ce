#include "tool/compare/diff.h"

#include "tool/compare/keys.h"
#include "tool/compare/match.h"
#include "tool/judge/classify.h"

#include <stdlib.h>
#include <string.h>

int64_t difference(uint64_t before, uint64_t after) {
    uint64_t distance = after > before ? after - before : before - after;
    int64_t clamped = distance > INT64_MAX ? INT64_MAX : (int64_t)distance;
    return after > before ? clamped : -clamped;
}

static int direction(const struct site_change *change) {
    int64_t figure = change->bytes ? change->bytes : change->count;
    return (figure > 0) - (figure < 0);
}

static void add_amounts(struct site_change *change, struct amount from, struct amount to) {
    amount_add(&change->from, from);
    amount_add(&change->to, to);
    change->bytes = difference(change->from.bytes, change->to.bytes);
    change->count = difference(change->from.count, change->to.count);
    change->stack_count++;
}

static struct amount leaked_by(const struct site *site) {
    return site && site->judged.is_leak ? site->judged.leaked : (struct amount){0};
}

/* Two runs rarely last equally long, so it takes a tenth more to be worse. */
static enum outcome outcome_of(const struct site_change *entry) {
    struct amount from = entry->leaked_from, to = entry->leaked_to;
    if (!from.count != !to.count)
        return to.count ? OUTCOME_NEW_LEAK : OUTCOME_FIXED;
    bool is_worse = from.bytes || to.bytes ? to.bytes > from.bytes + from.bytes / 10
                                           : to.count > from.count + from.count / 10;
    return is_worse ? OUTCOME_WORSE : OUTCOME_NONE;
}

static void add_change(struct diff *diff, const struct site *before, const struct site *after) {
    struct site_change *change = &diff->changes[diff->change_count++];
    *change = (struct site_change){.before = before,
                                   .after = after,
                                   .leaked_from = leaked_by(before),
                                   .leaked_to = leaked_by(after)};
    add_amounts(change, before ? before->live : (struct amount){0},
                after ? after->live : (struct amount){0});
}

static int most_growth_first(const void *left, const void *right) {
    const struct site_change *a = left, *b = right;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    if (!a->after != !b->after)
        return a->after ? -1 : 1;
    return (a->after ? a->after < b->after : a->before < b->before) ? -1 : 1;
}

static void find_changes(struct diff *diff) {
    const struct report *before = diff->before, *after = diff->after;
    const int *matches = match_sites(diff->storage, before, after);
    bool *is_matched = report_alloc(diff->storage, before->site_count, sizeof *is_matched);
    diff->changes =
        report_alloc(diff->storage, before->site_count + after->site_count, sizeof *diff->changes);
    for (size_t i = 0; i < after->site_count; i++) {
        add_change(diff, matches[i] == NO_SITE ? NULL : &before->sites[matches[i]],
                   &after->sites[i]);
        if (matches[i] != NO_SITE)
            is_matched[matches[i]] = true;
    }
    for (size_t i = 0; i < before->site_count; i++) {
        if (!is_matched[i])
            add_change(diff, &before->sites[i], NULL);
    }
    qsort(diff->changes, diff->change_count, sizeof *diff->changes, most_growth_first);
}

static void find_entries(struct diff *diff) {
    struct key_index keys = {0};
    diff->entries = report_alloc(diff->storage, diff->change_count, sizeof *diff->entries);
    for (size_t i = 0; i < diff->change_count; i++) {
        const struct site_change *change = &diff->changes[i];
        const struct site *site = change->after ? change->after : change->before;
        uint64_t key = key_with_number(key_of_entry(site), site->judged.suppressed);
        struct site_change *entry = &diff->entries[key_index_add(&keys, key)];
        entry->before = entry->before ? entry->before : change->before;
        entry->after = entry->after ? entry->after : change->after;
        add_amounts(entry, change->from, change->to);
        amount_add(&entry->leaked_from, change->leaked_from);
        amount_add(&entry->leaked_to, change->leaked_to);
    }
    diff->entry_count = keys.count;
    key_index_free(&keys);
    qsort(diff->entries, diff->entry_count, sizeof *diff->entries, most_growth_first);
    for (size_t i = 0; i < diff->entry_count; i++) {
        struct site_change *entry = &diff->entries[i];
        const struct site *site = entry->after ? entry->after : entry->before;
        bool is_merely_held =
            site_to_blame(entry->after ? diff->after : diff->before, site) != site;
        entry->outcome =
            is_merely_held || site->judged.suppressed ? OUTCOME_NONE : outcome_of(entry);
        diff->has_regressed |= entry->outcome >= OUTCOME_WORSE;
        diff->grown_count += direction(&diff->entries[i]) > 0;
        diff->shrunk_count += direction(&diff->entries[i]) < 0;
    }
}

static void *copy_of(struct report *report, const void *items, size_t count, size_t size) {
    return count ? memcpy(report_alloc(report, count, size), items, count * size) : NULL;
}

static int moved(const int *new_index, int site) {
    return site == NO_SITE ? NO_SITE : new_index[site];
}

/* The sites are in another order now. */
static void renumber(struct report *report, const int *new_index) {
    report->findings =
        copy_of(report, report->findings, report->finding_count, sizeof *report->findings);
    for (size_t i = 0; i < report->finding_count; i++) {
        report->findings[i].site = moved(new_index, report->findings[i].site);
        report->findings[i].holder = moved(new_index, report->findings[i].holder);
    }
    for (size_t i = 0; i < report->site_count; i++) {
        struct site *site = &report->sites[i];
        site->judged.goes_with = moved(new_index, site->judged.goes_with);
        site->holds = copy_of(report, site->holds, site->hold_count, sizeof *site->holds);
        for (size_t j = 0; j < site->hold_count; j++)
            site->holds[j].holder = moved(new_index, site->holds[j].holder);
        site->handovers =
            copy_of(report, site->handovers, site->handover_count, sizeof *site->handovers);
        for (size_t j = 0; j < site->handover_count; j++)
            site->handovers[j].next = moved(new_index, site->handovers[j].next);
    }
}

static void list_sites(const struct diff *diff) {
    struct report *report = diff->storage;
    int *new_index = report_alloc(report, diff->after->site_count, sizeof *new_index);
    for (size_t i = 0; i < diff->change_count; i++) {
        const struct site_change *change = &diff->changes[i];
        struct site *site = report_add_site(report);
        if (change->after) {
            *site = *change->after;
            new_index[change->after - diff->after->sites] = (int)i;
        } else {
            site_copy_identity(site, change->before);
        }
        site->judged.bytes_change = change->bytes;
        site->judged.count_change = change->count;
    }
    renumber(report, new_index);
}

static void build_report(const struct diff *diff) {
    const struct report *before = diff->before, *after = diff->after;
    struct report *report = diff->storage;
    struct arena *arena = report->arena;
    *report = *after;
    report->arena = arena;
    report->sites = NULL;
    report->site_count = 0;
    report->judged.diagnosis = report->judged.blind_spots = report->judged.remarks =
        (struct text_list){0};
    report->judged.has_previous = true;
    report->judged.previous_time = before->time;
    list_sites(diff);
}

struct diff *diff_new(const struct report *before, const struct report *after) {
    struct report *storage = report_new();
    struct diff *diff = report_alloc(storage, 1, sizeof *diff);
    *diff = (struct diff){
        .storage = storage,
        .before = before,
        .after = after,
        .same_process = key_of_process(&before->process) == key_of_process(&after->process),
    };
    find_changes(diff);
    find_entries(diff);
    build_report(diff);
    return diff;
}

void diff_free(struct diff *diff) {
    if (diff)
        report_free(diff->storage);
}
