#include "tool/judge/entries.h"

#include "tool/base/key_index.h"
#include "tool/model/names.h"
#include "tool/model/sites.h"

#include <stdlib.h>
#include <string.h>

/* So many growing sites at one line are one leak, not one for each caller. */
enum { LEAST_STACKS_TO_FOLD = 8 };

static uint64_t key_of_sort(const struct site *site, enum standing standing) {
    /* One line of the user's makes a pool's blocks through many of its calls. */
    uint64_t key = key_with_text(key_with_text(0, site->pool == NO_POOL ? site->api : ""),
                                 site->judged.library);
    key = key_with_number(key_with_number(key, standing), site->judged.owner);
    return key_with_number(key_with_number(key, site->kind), standing != STANDING_PILED_UP &&
                                                                 standing != STANDING_GROWING &&
                                                                 !site->live.count);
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

/* Whether a member of the container's items is a container too, and may be a leak of its own. */
static bool has_inner_container(const struct holder *holder, size_t item) {
    for (size_t i = item + 1; !holder->contents && i < holder->step_count; i++)
        if (holder->steps[i].type == STEP_ITEM && holder->steps[i - 1].type != STEP_ITEM)
            return true;
    return false;
}

/* A container keeps all the parts of its items, and a loss its graph. */
static uint64_t key_of_holder(const struct site *site) {
    const struct holder *holder = site_holder(site);
    if (!holder || site->judged.standing > STANDING_GROWING || !holder_is_named(holder))
        return NO_GROUP;
    size_t plain = holder_plain_steps(holder);
    size_t item = holder_find_step(holder, STEP_ITEM);
    int line = innermost_user_frame(&site->stack);
    uint64_t key = site->judged.standing;
    if (item >= plain)
        return key_with_holder(key, holder, plain);
    if (has_inner_container(holder, item) && line >= 0 && plain == holder->step_count)
        key = key_with_frame(key, &site->stack.frames[line]);
    else if (has_inner_container(holder, item))
        return key_with_holder(key, holder, plain);
    return key_with_holder(key, holder, item);
}

static uint64_t key_of_pile(const struct site *site) {
    enum standing standing = site->judged.standing;
    bool is_pile = standing == STANDING_PILED_UP || standing == STANDING_GROWING;
    return is_pile && site->judged.pile_group &&
                   (site->judged.trend.basis.stacks || !key_of_holder(site))
               ? key_with_number(standing, site->judged.pile_group)
               : NO_GROUP;
}

/* For each site that is part of a pile, the key of that pile's container, or else its own. */
static uint64_t *keys_of_piles(struct report *arena, const struct report *report) {
    uint64_t *keys = report_alloc(arena, report->site_count, sizeof *keys);
    for (size_t i = 0; i < report->site_count; i++)
        keys[i] = key_of_pile(&report->sites[i]);
    struct groups piles = group_by_key(arena, keys, report->site_count);
    for (size_t pile = 0; pile < piles.count; pile++) {
        const int *members = group_members(&piles, pile);
        uint64_t container = key_of_holder(&report->sites[members[0]]);
        for (size_t i = 0; container != NO_GROUP && i < group_size(&piles, pile); i++)
            keys[members[i]] = container;
    }
    return keys;
}

static struct groups group_sites(struct report *arena, const struct report *report,
                                 const uint64_t *held_bytes) {
    uint64_t *keys = report_alloc(arena, report->site_count, sizeof *keys);
    uint64_t *lines = report_alloc(arena, report->site_count, sizeof *lines);
    const uint64_t *piles = keys_of_piles(arena, report);
    for (size_t i = 0; i < report->site_count; i++) {
        const struct site *site = &report->sites[i];
        enum standing standing = site->judged.standing;
        if (standing >= STANDING_SUPPRESSED || site_to_blame(report, site) != site ||
            is_plumbing(site, held_bytes[i]) ||
            (site->judged.goes_with != NO_SITE && !site->judged.is_leak))
            continue;
        uint64_t sort = key_of_sort(site, standing);
        int line = innermost_user_frame(&site->stack);
        keys[i] = key_of_user_frames(sort, site);
        if (piles[i] != NO_GROUP)
            keys[i] = piles[i];
        else if (key_of_holder(site) != NO_GROUP)
            keys[i] = key_of_holder(site);
        else if (standing == STANDING_PILED_UP && line >= 0)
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
    return (struct amount){entry->size.bytes + entry->held_bytes, entry->size.count};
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

/* A library's handle also takes memory by ways that only the driver's figure shows. */
static int64_t untracked_gain_during(const struct report *report, const struct pile *pile) {
    const struct sample *first = NULL;
    const struct sample *last = NULL;
    for (size_t i = 0; i < report->footprint.sample_count; i++) {
        const struct sample *sample = &report->footprint.samples[i];
        if (sample->time < pile->first || sample->time > pile->last ||
            sample->bytes[GAUGE_DRIVER] < 0 || sample->bytes[GAUGE_TRACKED] < 0)
            continue;
        first = first ? first : sample;
        last = sample;
    }
    double gain = first ? (double)(last->bytes[GAUGE_DRIVER] - first->bytes[GAUGE_DRIVER]) -
                              (double)(last->bytes[GAUGE_TRACKED] - first->bytes[GAUGE_TRACKED])
                        : 0;
    return gain > 0 && gain < 0x1p62 ? (int64_t)gain : 0;
}

static struct entry entry_of(struct report *arena, const struct report *report, const int *members,
                             size_t count, const uint64_t *held_bytes) {
    const struct site *worst = &report->sites[members[0]];
    /* The newest parts of a pile may have come after the last search for holders. */
    for (size_t i = 1; i < count && worst->judged.pile_group && !site_holder(worst); i++)
        if (site_holder(&report->sites[members[i]]))
            worst = &report->sites[members[i]];
    struct entry entry = {.site = worst,
                          .members = members,
                          .member_count = count,
                          .standing = worst->judged.standing,
                          .trend = worst->judged.trend};
    entry.trend.bytes_per_second = entry.trend.count_per_second = 0;
    struct pile *piles = report_alloc(arena, count, sizeof *piles);
    for (size_t i = 0; i < count; i++) {
        const struct site *site = &report->sites[members[i]];
        amount_add(&entry.live,
                   site->judged.owner == OWNER_KEPT ? site->live : site_unreleased(site));
        entry.held_bytes += held_bytes[members[i]];
        amount_add(&entry.size, site->judged.standing <= STANDING_GROWING ? site->judged.leaked
                                : site->judged.owner == OWNER_KEPT        ? site->live
                                                                          : site_unreleased(site));
        piles[i] = site->pile;
        entry.driver_bytes += site->driver_bytes;
        entry.trend.bytes_per_second += site->judged.trend.bytes_per_second;
        entry.trend.count_per_second += site->judged.trend.count_per_second;
    }
    entry.pile = pile_sum(piles, count);
    if (worst->kind == KIND_HANDLE && !entry.driver_bytes)
        entry.driver_bytes = untracked_gain_during(report, &entry.pile);
    return entry;
}

/* By site: the most numerous of the sites that go with it. */
static const struct site **find_companions(struct report *arena, const struct report *report) {
    const struct site **companions = report_alloc(arena, report->site_count, sizeof(void *));
    for (size_t i = 0; i < report->site_count; i++) {
        const struct site *site = &report->sites[i];
        int with = site->judged.goes_with;
        if (with != NO_SITE &&
            (!companions[with] || site->pile.top.count > companions[with]->pile.top.count))
            companions[with] = site;
    }
    return companions;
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
    const struct site **companions = find_companions(arena, report);
    struct groups groups = group_sites(arena, report, held_bytes);
    struct entries entries = {report_alloc(arena, groups.count, sizeof(struct entry)),
                              groups.count};
    for (size_t i = 0; i < groups.count; i++) {
        const int *members = group_members(&groups, i);
        entries.items[i] = entry_of(arena, report, members, group_size(&groups, i), held_bytes);
        entries.items[i].freed_at_shutdown = freed[members[0]];
        entries.items[i].companion = companions[members[0]];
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
