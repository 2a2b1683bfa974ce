#include "tool/load/json_indexes.h"

#include <string.h>

static bool is_within(int index, size_t count) {
    return index >= 0 && (size_t)index < count;
}

static bool is_none_or_within(int index, size_t count) {
    return index == -1 || is_within(index, count);
}

static const char *bad_index_of_site(const struct report *report, const struct site *site) {
    if (!is_none_or_within(site->judged.user_frame, site->stack.count))
        return "user_frame is not an index into its frames";
    if (!is_none_or_within(site->device, report->device_count))
        return "device is not an index into devices";
    if (!is_none_or_within(site->pool, report->pool_count))
        return "pool is not an index into pools";
    if (!is_none_or_within(site->segment_of, report->pool_count))
        return "segment_of is not an index into pools";
    if (!is_none_or_within(site->judged.goes_with, report->site_count))
        return "goes_with is not an index into sites";
    for (size_t i = 0; i < site->survivor_count; i++) {
        if (!is_none_or_within(site->survivors[i].device, report->device_count))
            return "survivors has a device that is not an index into devices";
    }
    for (size_t i = 0; i < site->hold_count; i++) {
        if (!is_within(site->holds[i].holder, report->site_count))
            return "holds has a holder that is not an index into sites";
    }
    for (size_t i = 0; i < site->handover_count; i++) {
        if (!is_within(site->handovers[i].next, report->site_count))
            return "handovers has a next that is not an index into sites";
    }
    return NULL;
}

static bool has_sound_indexes(const struct report *report, const struct account *account) {
    bool is_sound = is_none_or_within(account->finding, report->finding_count);
    for (size_t i = 0; i < account->part_count; i++)
        for (size_t j = 0; j < account->parts[i].item_count; j++)
            is_sound &= is_none_or_within(account->parts[i].items[j].site, report->site_count);
    for (size_t i = 0; i < account->largest_count; i++)
        is_sound &= is_within(account->largest[i].site, report->site_count);
    for (size_t i = 0; i < account->saving_count; i++)
        is_sound &= is_within(account->savings[i].site, report->site_count);
    return is_sound;
}

const char *json_check_indexes(struct report *report) {
    if (!has_sound_indexes(report, &report->judged.peak))
        return "peak has an index that leads to no site or finding";
    if (!has_sound_indexes(report, &report->judged.failure))
        return "out_of_memory has an index that leads to no site or finding";
    for (size_t i = 0; i < report->site_count; i++) {
        const char *problem = bad_index_of_site(report, &report->sites[i]);
        if (problem)
            return report_format(report, "sites[%zu].%s", i, problem);
    }
    for (size_t i = 0; i < report->finding_count; i++) {
        if (!is_none_or_within(report->findings[i].site, report->site_count))
            return report_format(report, "findings[%zu].site is not an index into sites", i);
        if (!is_none_or_within(report->findings[i].pool, report->pool_count))
            return report_format(report, "findings[%zu].pool is not an index into pools", i);
        if (!is_none_or_within(report->findings[i].holder, report->site_count))
            return report_format(report, "findings[%zu].holder is not an index into sites", i);
    }
    return NULL;
}
