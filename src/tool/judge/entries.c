#include "tool/judge/entries.h"

#include "tool/base/key_index.h"
#include "tool/model/names.h"
#include "tool/model/sites.h"

#include <stdlib.h>

/* So many growing sites at one line are one leak, not one for each caller. */
enum { LEAST_STACKS_TO_FOLD = 8 };

static uint64_t key_of_sort(const struct site *site, enum standing standing) {
    uint64_t key = key_with_text(key_with_text(0, site->api), site->judged.library);
    key = key_with_number(key_with_number(key, standing), site->judged.owner);
    return key_with_number(key_with_number(key, site->kind), !site->live.count);
}

static uint64_t key_of_user_frames(uint64_t key, const struct site *site) {
    if (innermost_user_frame(&site->stack) < 0 && !*site->judged.library)
        return key_with_stack(key, &site->stack);
    for (size_t i = 0; i < site->stack.count; i++)
        if (site->stack.frames[i].is_user)
            key = key_with_frame(key, &site->stack.frames[i]);
    return key;
}

/* A framework's mappings come and go with its memory, which has an entry of its own. */
static bool is_plumbing(const struct site *site, uint64_t held_bytes) {
    return *site->judged.library && api_traits[site->gpu_api].maps_device_memory && !held_bytes &&
           (site->kind == KIND_ADDRESS_RANGE || site->kind == KIND_MAPPING);
}

static struct groups group_sites(struct report *arena, const struct report *report,
                                 const uint64_t *held_bytes) {
    uint64_t *keys = report_alloc(arena, report->site_count, sizeof *keys);
    uint64_t *lines = report_alloc(arena, report->site_count, sizeof *lines);
    for (size_t i = 0; i < report->site_count; i++) {
        const struct site *site = &report->sites[i];
        enum standing standing = site->judged.standing;
        if (standing >= STANDING_SUPPRESSED || site_to_blame(report, site) != site ||
            is_plumbing(site, held_bytes[i]))
            continue;
        uint64_t sort = key_of_sort(site, standing);
        int line = innermost_user_frame(&site->stack);
        keys[i] = key_of_user_frames(sort, site);
        if (standing == STANDING_GROWING && line >= 0)
            lines[i] = key_with_frame(sort, &site->stack.frames[line]);
    }
    struct groups by_line = group_by_key(arena, lines, report->site_count);
    for (size_t group = 0; group < by_line.count; group++) {
        const int *members = group_members(&by_line, group);
        size_t size = group_size(&by_line, group);
        for (size_t i = 0; size >= LEAST_STACKS_TO_FOLD && i < size; i++)
            keys[members[i]] = lines[members[i]];
    }
    return group_by_key(arena, keys, report->site_count);
}

static struct amount size_of(const struct entry *entry) {
    if (entry->freed_at_shutdown)
        return (struct amount){entry->freed_at_shutdown->bytes, entry->freed_at_shutdown->count};
    return (struct amount){entry->live.bytes + entry->held_bytes, entry->live.count};
}

static int worst_first(const void *left_item, const void *right_item) {
    const struct entry *left = left_item;
    const struct entry *right = right_item;
    int order = (int)left->standing - (int)right->standing;
    if (!order)
        order = larger_first(size_of(left).bytes, size_of(right).bytes);
    if (!order)
        order = larger_first(size_of(left).count, size_of(right).count);
    return order ? order : left->members[0] - right->members[0];
}

static struct entry entry_of(const struct report *report, const int *members, size_t count,
                             const uint64_t *held_bytes) {
    const struct site *worst = &report->sites[members[0]];
    struct entry entry = {.site = worst,
                          .members = members,
                          .member_count = count,
                          .standing = worst->judged.standing,
                          .trend = worst->judged.trend};
    entry.trend.bytes_per_second = entry.trend.count_per_second = 0;
    for (size_t i = 0; i < count; i++) {
        const struct site *site = &report->sites[members[i]];
        amount_add(&entry.live,
                   site->judged.owner == OWNER_KEPT ? site->live : site_unreleased(site));
        entry.held_bytes += held_bytes[members[i]];
        entry.trend.bytes_per_second += site->judged.trend.bytes_per_second;
        entry.trend.count_per_second += site->judged.trend.count_per_second;
    }
    return entry;
}

struct entries entries_of(struct report *arena, const struct report *report) {
    const uint64_t *held_bytes = bytes_held_by_sites(arena, report);
    const struct finding **freed = report_alloc(arena, report->site_count, sizeof(void *));
    uint64_t *failures = report_alloc(arena, report->site_count, sizeof *failures);
    for (size_t i = 0; i < report->finding_count; i++) {
        const struct finding *finding = &report->findings[i];
        if (finding->site == NO_SITE)
            continue;
        if (finding->type == FINDING_FREED_AT_SHUTDOWN)
            freed[finding->site] = finding;
        if (finding->type == FINDING_FAILED_RELEASE && finding->fault != FAULT_SECOND_RELEASE)
            failures[finding->site] += finding->count;
    }
    struct groups groups = group_sites(arena, report, held_bytes);
    struct entries entries = {report_alloc(arena, groups.count, sizeof(struct entry)),
                              groups.count};
    for (size_t i = 0; i < groups.count; i++) {
        const int *members = group_members(&groups, i);
        entries.items[i] = entry_of(report, members, group_size(&groups, i), held_bytes);
        entries.items[i].freed_at_shutdown = freed[members[0]];
        entries.items[i].release_failed =
            failures[members[0]] && failures[members[0]] >= entries.items[i].site->live.count;
    }
    qsort(entries.items, entries.count, sizeof *entries.items, worst_first);
    return entries;
}

const char *entry_advice(const struct entry *entry) {
    if (entry->release_failed)
        return "";
    return entry->freed_at_shutdown ? entry->freed_at_shutdown->judged.advice
                                    : entry->site->judged.advice;
}
