#include "tool/compare/changes.h"

#include "tool/base/memory.h"
#include "tool/model/sites.h"

#include <stdlib.h>

struct site_amount {
    uint64_t identity;
    double first_event;
    struct amount live;
    size_t index;
};

/* Sites may share an identity, which ignores what a rebuild changes. Within one run, the order in
 * which they began tells them apart. */
static int by_identity(const void *left, const void *right) {
    const struct site_amount *a = left;
    const struct site_amount *b = right;
    if (a->identity != b->identity)
        return a->identity < b->identity ? -1 : 1;
    return (a->first_event > b->first_event) - (a->first_event < b->first_event);
}

static struct site_amount *amounts_of(const struct report *report) {
    struct site_amount *amounts = memory_alloc(report->site_count, sizeof *amounts);
    for (size_t i = 0; i < report->site_count; i++) {
        const struct site *site = &report->sites[i];
        amounts[i] = (struct site_amount){
            .identity = site_identity(site),
            .first_event = site->history.count ? site->history.buckets[0].first : report->time,
            .live = site->live,
            .index = i,
        };
    }
    qsort(amounts, report->site_count, sizeof *amounts, by_identity);
    return amounts;
}

void changes_apply(struct changes *changes, struct report *report) {
    if (report->since_mark)
        return;
    struct site_amount *amounts = amounts_of(report);
    report->judged.has_previous = changes->has_previous;
    report->judged.previous_time = changes->time;
    for (size_t i = 0, old = 0; changes->has_previous && i < report->site_count; i++) {
        while (old < changes->count && changes->sites[old].identity < amounts[i].identity)
            old++;
        struct amount before = {0};
        if (old < changes->count && changes->sites[old].identity == amounts[i].identity)
            before = changes->sites[old++].live;
        struct site *site = &report->sites[amounts[i].index];
        site->judged.bytes_change = (int64_t)(site->live.bytes - before.bytes);
        site->judged.count_change = (int64_t)(site->live.count - before.count);
    }
    free(changes->sites);
    *changes = (struct changes){true, report->time, amounts, report->site_count};
}
