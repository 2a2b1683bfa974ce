/* A site's history as a row of bars. */
#include "tool/base/figures.h"
#include "tool/model/history.h"
#include "tool/render/text_page.h"

#include <math.h>

enum { CHART_COLUMNS = 24 };

/* What was live at `time`, taking the way through a bucket to be straight. */
static double level_at(const struct history *history, double time, bool by_bytes) {
    double level = 0;
    for (size_t i = 0; i < history->count && history->buckets[i].first <= time; i++) {
        const struct bucket *bucket = &history->buckets[i];
        double last = (double)(by_bytes ? bucket->last_bytes : bucket->last_count);
        if (bucket->last > time)
            return level + (last - level) * (time - bucket->first) / (bucket->last - bucket->first);
        level = last;
    }
    return level;
}

const char *draw_chart(struct page *page, const struct entry *entry) {
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const int steps = sizeof bars / sizeof *bars;
    struct history *parts = report_alloc(page->arena, entry->member_count, sizeof *parts);
    for (size_t i = 0; i < entry->member_count; i++)
        parts[i] = page->report->sites[entry->members[i]].history;
    struct history history =
        entry->member_count == 1 ? *parts : history_merge(page->arena, parts, entry->member_count);
    if (history.count < 2)
        return "";
    double start = history.buckets[0].first;
    double span = history.buckets[history.count - 1].last - start;
    double levels[CHART_COLUMNS];
    double top = 1;
    for (int i = 0; i < CHART_COLUMNS; i++) {
        double time = i == CHART_COLUMNS - 1 ? INFINITY : start + span * i / (CHART_COLUMNS - 1);
        levels[i] = level_at(&history, time,
                             entry->size.bytes > 0 && entry->site->memory != MEMORY_BORROWED);
        top = fmax(top, levels[i]);
    }
    const char *chart = "";
    for (int i = 0; i < CHART_COLUMNS; i++) {
        double height = fmin(fmax(levels[i] / top * steps, 0), steps - 1);
        chart = report_format(page->arena, "%s%s", chart, bars[(int)height]);
    }
    return report_format(page->arena, "%s over %s", chart, format_duration(span).text);
}
