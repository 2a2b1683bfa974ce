/* The recorder tells sites apart by their addresses. An unrolled loop, or a function that was
 * inlined twice, gives several that read alike: here they become one. */
#include "tool/base/key_index.h"
#include "tool/load/identify.h"
#include "tool/model/lives.h"
#include "tool/model/names.h"
#include "tool/model/sites.h"

#include <stdlib.h>
#include <string.h>

static void add_figures(struct site *sum, const struct site *part) {
    if (part->live.bytes > sum->live.bytes || sum->device < 0)
        sum->device = part->device;
    if (part->smallest_bytes < sum->smallest_bytes)
        sum->smallest_bytes = part->smallest_bytes;
    if (part->largest_bytes > sum->largest_bytes)
        sum->largest_bytes = part->largest_bytes;
    sum->allocations += part->allocations;
    sum->abandoned += part->abandoned;
    if (part->searched_count)
        sum->was_searched_fully =
            part->was_searched_fully && (sum->was_searched_fully || !sum->searched_count);
    sum->made_in_backward |= part->made_in_backward;
    sum->ended_in_backward |= part->ended_in_backward;
    sum->ended_elsewhere |= part->ended_elsewhere;
    if (part->longest_life > sum->longest_life)
        sum->longest_life = part->longest_life;
    sum->held_at_exit += part->held_at_exit;
    sum->searched_count += part->searched_count;
    sum->allocated_bytes += part->allocated_bytes;
    sum->call_seconds += part->call_seconds;
    sum->driver_bytes += part->driver_bytes;
    sum->captured_bytes += part->captured_bytes;
    sum->share.pinned_bytes += part->share.pinned_bytes;
    sum->share_at_failure.pinned_bytes += part->share_at_failure.pinned_bytes;
    amount_add(&sum->share.held, part->share.held);
    amount_add(&sum->share_at_failure.held, part->share_at_failure.held);
    amount_add(&sum->live, part->live);
    amount_add(&sum->at_peak, part->at_peak);
    amount_add(&sum->reclaimed, part->reclaimed);
    amount_add(&sum->kept, part->kept);
    amount_add(&sum->of_ended_threads, part->of_ended_threads);
}

/* Joins one of the lists of each member into that of `sum`. */
#define JOIN(report, members, member_count, sum, list, length)                        \
    do {                                                                              \
        size_t total = 0;                                                             \
        for (size_t m = 0; m < (member_count); m++)                                   \
            total += (report)->sites[(members)[m]].length;                            \
        (sum)->list = report_alloc(report, total, sizeof *(sum)->list);               \
        (sum)->length = 0;                                                            \
        for (size_t m = 0; m < (member_count); m++)                                   \
            for (size_t j = 0; j < (report)->sites[(members)[m]].length; j++)         \
                (sum)->list[(sum)->length++] = (report)->sites[(members)[m]].list[j]; \
    } while (0)

static int oldest_first(const void *left, const void *right) {
    double left_born = ((const struct survivor *)left)->born;
    double right_born = ((const struct survivor *)right)->born;
    return (left_born > right_born) - (left_born < right_born);
}

static void join_survivors(struct report *report, const int *members, size_t count,
                           struct site *sum) {
    JOIN(report, members, count, sum, survivors, survivor_count);
    qsort(sum->survivors, sum->survivor_count, sizeof *sum->survivors, oldest_first);
    if (sum->survivor_count <= SITE_MAX_SURVIVORS)
        return;
    for (size_t i = 0; i < SITE_MAX_SURVIVORS; i++)
        sum->survivors[i] =
            sum->survivors[i * (sum->survivor_count - 1) / (SITE_MAX_SURVIVORS - 1)];
    sum->survivor_count = SITE_MAX_SURVIVORS;
}

static void join_links(struct report *report, const int *members, size_t count, struct site *sum) {
    JOIN(report, members, count, sum, holds, hold_count);
    JOIN(report, members, count, sum, handovers, handover_count);
}

static void join_holders(struct report *report, const int *members, size_t count,
                         struct site *sum) {
    JOIN(report, members, count, sum, holders, holder_count);
    JOIN(report, members, count, sum, sightings, sighting_count);
}

static struct site merge_group(struct report *report, const int *members, size_t count) {
    struct site sum = report->sites[members[0]];
    if (count == 1)
        return sum;
    for (size_t i = 1; i < count; i++)
        add_figures(&sum, &report->sites[members[i]]);
    sum.lives = lives_of_all(report, members, count);
    sum.history = merged_history(report, members, count);
    join_survivors(report, members, count, &sum);
    join_links(report, members, count, &sum);
    join_holders(report, members, count, &sum);
    /* They may have had their tops at different times. */
    sum.pile.top = site_greatest(&sum);
    JOIN(report, members, count, &sum, retains, retain_count);
    return sum;
}

static void merge_holds(struct site *site) {
    struct key_index holders = {0};
    for (size_t i = 0; i < site->hold_count; i++) {
        struct hold hold = site->holds[i];
        size_t known = holders.count;
        size_t at = key_index_add(&holders, key_with_number(0, (uint64_t)hold.holder));
        if (at == known)
            site->holds[at] = hold;
        else
            amount_add(&site->holds[at].held, hold.held);
        /* Two holders may have held the same handle. */
        if (site->holds[at].held.count > site->live.count)
            site->holds[at].held = site->live;
    }
    site->hold_count = holders.count;
    key_index_free(&holders);
}

static int largest_first(const void *left, const void *right) {
    return larger_first(((const struct holder *)left)->kept.count,
                        ((const struct holder *)right)->kept.count);
}

static void merge_holders(struct site *site) {
    struct key_index paths = {0};
    for (size_t i = 0; i < site->holder_count; i++) {
        struct holder holder = site->holders[i];
        size_t known = paths.count;
        /* The first link of a chain has the path of the rest, but looks like a plain variable. */
        enum cause cause = holder.cause == CAUSE_VARIABLE ? CAUSE_CONTAINER : holder.cause;
        size_t at = key_index_add(&paths, key_with_holder(cause, &holder, holder.step_count));
        if (at == known)
            site->holders[at] = holder;
        else
            amount_add(&site->holders[at].kept, holder.kept);
        if (holder.cause == CAUSE_CONTAINER) {
            site->holders[at].cause = CAUSE_CONTAINER;
            site->holders[at].container = holder.container;
        }
    }
    site->holder_count = paths.count;
    key_index_free(&paths);
    if (site->holder_count)
        qsort(site->holders, site->holder_count, sizeof *site->holders, largest_first);
}

/* One call may make all the parts of an item, each with a path of its own. Where none of those has
 * most of the blocks, the container is the holder. */
static void join_parts_of_items(struct report *report, struct site *site) {
    if (site->holder_count < 2 || site_holder(site) || !holder_has_step(site->holders, STEP_ITEM))
        return;
    struct holder whole = site->holders[0];
    whole.step_count = holder_find_step(&whole, STEP_ITEM) + 1;
    holder_spell(report, &whole);
    uint64_t key = key_with_holder(0, &whole, whole.step_count);
    for (struct holder *part = site->holders; part < site->holders + site->holder_count; part++)
        if (part->cause == whole.cause && part->step_count >= whole.step_count &&
            key_with_holder(0, part, whole.step_count) == key) {
            whole.kept = part->kept;
            *part = whole;
        }
    merge_holders(site);
}

/* Items with cycles of their own turn into garbage when their container goes, as a local does at
 * the end. It is the container that made them pile up. A search at each doubling has seen about
 * half of them there. */
static void prefer_container_to_garbage(struct site *site) {
    for (size_t i = 0; i < site->sighting_count && site->holder_count; i++) {
        const struct holder *seen = &site->sightings[i].holder;
        if (site->holders->cause == CAUSE_GARBAGE && seen->cause != CAUSE_GARBAGE &&
            holder_is_a_container(seen) && 3 * seen->kept.count > site->pile.top.count) {
            site->holders[0] = *seen;
            site->holder_count = 1;
            site->searched_count = seen->kept.count;
        }
    }
}

static void merge_retains(struct site *site) {
    struct key_index stacks = {0};
    for (size_t i = 0; i < site->retain_count; i++) {
        struct retain retain = site->retains[i];
        size_t known = stacks.count;
        size_t at = key_index_add(&stacks, key_with_stack(0, &retain.stack));
        if (at == known)
            site->retains[at] = retain;
        else
            site->retains[at].handles += retain.handles;
        if (site->retains[at].handles > site->live.count)
            site->retains[at].handles = site->live.count;
    }
    site->retain_count = stacks.count;
    key_index_free(&stacks);
}

static void merge_findings(struct report *report) {
    struct key_index seen = {0};
    for (size_t i = 0; i < report->finding_count; i++) {
        struct finding finding = report->findings[i];
        uint64_t key = key_with_number(key_with_text(0, finding.api), finding.type);
        key = key_with_number(key_with_number(key, finding.fault), (uint64_t)finding.error);
        key = key_with_stack(key_with_number(key, (uint64_t)finding.site), &finding.stack);
        size_t known = seen.count;
        size_t at = key_index_add(&seen, key);
        if (at == known)
            report->findings[at] = finding;
        else
            report->findings[at].count += finding.count;
    }
    report->finding_count = seen.count;
    key_index_free(&seen);
}

void merge_sites(struct report *report) {
    size_t count = report->site_count;
    uint64_t *keys = report_alloc(report, count, sizeof *keys);
    int *destinations = report_alloc(report, count, sizeof *destinations);
    for (size_t i = 0; i < count; i++) {
        const struct site *site = &report->sites[i];
        keys[i] = site->allocations || site->live.count
                      ? key_with_number(site_identity(site), (uint64_t)site->pool)
                      : NO_GROUP;
        destinations[i] = NO_SITE;
    }
    struct groups groups = group_by_key(report, keys, count);
    /* No later group has a member at or before this place, so the sites can shrink in place. */
    for (size_t group = 0; group < groups.count; group++) {
        const int *members = group_members(&groups, group);
        report->sites[group] = merge_group(report, members, group_size(&groups, group));
        for (size_t i = 0; i < group_size(&groups, group); i++)
            destinations[members[i]] = (int)group;
    }
    report->site_count = groups.count;
    redirect_sites(report, destinations);
    for (size_t i = 0; i < report->site_count; i++) {
        merge_holds(&report->sites[i]);
        merge_retains(&report->sites[i]);
        merge_holders(&report->sites[i]);
        join_parts_of_items(report, &report->sites[i]);
        prefer_container_to_garbage(&report->sites[i]);
    }
    merge_findings(report);
}
