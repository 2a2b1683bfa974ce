#include "tool/render/merge_names.h"

#include "tool/base/figures.h"

#include <stdlib.h>

enum { RANGES_NAMED = 8, OUTLIERS_NAMED = 3 };

const char *member_name(struct merge *merge, unsigned member) {
    const struct member *it = &merge->members[member];
    if (it->rank < 0)
        return report_format(merge->report, "pid %d%s%s", it->pid, *it->host ? " on " : "",
                             it->host);
    if (it->shares_rank)
        return report_format(merge->report, "rank %d pid %d", it->rank, it->pid);
    return report_format(merge->report, "rank %d", it->rank);
}

static const char *and_more(struct merge *merge, const char *text, size_t more) {
    return more ? report_format(merge->report, "%s and %s more", text, format_count(more).text)
                : text;
}

const char *rank_ranges(struct merge *merge, struct rank_list ranks) {
    const char *text = "";
    size_t at = 0;
    for (int named = 0; named < RANGES_NAMED && at < ranks.count; named++) {
        int first = ranks.items[at], last = first;
        for (at++; at < ranks.count && ranks.items[at] - 1 == last; at++)
            last++;
        text = report_format(merge->report, "%s%s%d", text, named ? ", " : "", first);
        if (last > first)
            text =
                report_format(merge->report, "%s%s%d", text, last - first > 1 ? "-" : ", ", last);
    }
    return and_more(merge, text, ranks.count - at);
}

static int ascending(const void *left, const void *right) {
    int a = *(const int *)left, b = *(const int *)right;
    return (a > b) - (a < b);
}

const char *member_names(struct merge *merge, struct member_list members) {
    struct rank_list ranks = {.items = report_alloc(merge->report, members.count, sizeof(int))};
    unsigned last = 0;
    bool ranks_suffice = true;
    for (size_t i = 0; i < members.count; i++) {
        const struct member *member = &merge->members[members.items[i]];
        if (member->is_superseded)
            continue;
        last = members.items[i];
        ranks.items[ranks.count++] = member->rank;
        ranks_suffice &= member->rank >= 0 && !member->shares_rank;
    }
    if (ranks.count <= 1)
        return ranks.count ? member_name(merge, last) : "";
    if (ranks.count == merge->current.count && ranks.count > 2)
        return report_format(merge->report, "all %s %s%s", format_count(ranks.count).text,
                             merge->report->job.missing.count ? "reporting " : "",
                             merge->has_non_ranks ? "processes" : "ranks");
    if (ranks.count == merge->current.count && !ranks_suffice)
        return "both processes";
    if (!ranks_suffice)
        return report_format(merge->report, "%s processes, among them %s",
                             format_count(ranks.count).text, member_name(merge, last));
    qsort(ranks.items, ranks.count, sizeof(int), ascending);
    return report_format(merge->report, "ranks %s", rank_ranges(merge, ranks));
}

const char *outlier_names(struct merge *merge, const struct distribution *of, bool is_count) {
    const char *text = "";
    size_t named = 0;
    for (; named < OUTLIERS_NAMED && named < of->outlier_count; named++) {
        const struct reading *outlier = &of->outliers[named];
        text = report_format(merge->report, "%s%s%s (%s)", text, named ? ", " : "",
                             member_name(merge, outlier->member),
                             (is_count ? format_count : format_bytes)(outlier->value).text);
    }
    return and_more(merge, text, of->outlier_count - named);
}
