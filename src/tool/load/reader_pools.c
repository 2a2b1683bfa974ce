/* The pools, and how their blocks lie in their segments. */
#include "tool/base/key_index.h"
#include "tool/load/reader_parts.h"
#include "tool/model/sites.h"

#include <stdlib.h>

int reading_pool(struct reading *reading, ledger_ref ref) {
    int index = ledger_index_of(reading->copy, ref, LEDGER_SITE);
    return index < 0 ? NO_POOL : reading->pool_indexes[index];
}

void read_pools(struct reading *reading) {
    struct report *report = reading->report;
    size_t count = reading->copy->entries[LEDGER_SITE].count;
    reading->pool_indexes = report_alloc(reading->scratch, count, sizeof(int));
    for (size_t i = 0; i < count; i++) {
        const struct ledger_site *total = ledger_nth(reading->copy, LEDGER_SITE, i);
        reading->pool_indexes[i] =
            total->key.flags & SITE_POOL_TOTAL ? (int)report->pool_count : NO_POOL;
        if (reading->pool_indexes[i] == NO_POOL)
            continue;
        struct history history = ledger_read_history(
            report, total, ledger_entry_at(reading->copy, total->history, LEDGER_HISTORY));
        report->pools =
            report_grow(report, report->pools, report->pool_count, sizeof *report->pools);
        report->pools[report->pool_count++] = (struct pool){
            .name = reading_string(reading, total->key.api),
            .is_on_host = total->key.flags & SITE_ON_HOST,
            .is_seen = true,
            .peak_in_use_bytes = reading_figure(reading, history_greatest(&history).bytes),
            .in_use_history = {history.buckets, history.count, NULL, 0},
        };
    }
}

struct extent {
    uint64_t start, end;
    struct site *site;
};

struct extents {
    struct extent *items;
    size_t count;
};

static void add_extent(struct reading *reading, struct extents *extents, struct extent extent) {
    extents->items = report_grow(reading->scratch, extents->items, extents->count, sizeof extent);
    extents->items[extents->count++] = extent;
}

/* A segment comes before its first block. */
static int by_address(const void *left, const void *right) {
    const struct extent *a = left;
    const struct extent *b = right;
    if (a->start != b->start)
        return larger_first(b->start, a->start);
    return (b->site->segment_of != NO_POOL) - (a->site->segment_of != NO_POOL);
}

/* Which of the two moments is being worked out. */
static struct pool_share *share_of(struct site *site, bool at_failure) {
    return at_failure ? &site->share_at_failure : &site->share;
}

static void note_free_piece(struct pool_layout *layout, uint64_t from, uint64_t to) {
    if (to > from && to - from > layout->largest_free_bytes)
        layout->largest_free_bytes = to - from;
}

/* `segment` is followed by what lies in it, up to `end`. Returns whether any block does. */
static bool look_into(const struct extent *segment, const struct extent *end,
                      struct pool_layout *layout, bool at_failure) {
    struct key_index sites = {0};
    uint64_t reached = segment->start;
    for (const struct extent *block = segment + 1; block < end && block->start < segment->end;
         block++) {
        if (block->site->pool != segment->site->segment_of)
            continue;
        note_free_piece(layout, reached, block->start);
        reached = block->end;
        size_t known = sites.count;
        if (key_index_add(&sites, key_with_number(0, (uintptr_t)block->site)) == known)
            share_of(block->site, at_failure)->pinned_bytes += segment->end - segment->start;
    }
    note_free_piece(layout, reached, segment->end);
    bool is_occupied = sites.count;
    key_index_free(&sites);
    return is_occupied;
}

static void lay_out(struct report *report, struct extents extents, bool at_failure) {
    struct key_index idle_sizes = {0};
    if (extents.count)
        qsort(extents.items, extents.count, sizeof *extents.items, by_address);
    for (const struct extent *each = extents.items; each < extents.items + extents.count; each++) {
        struct site *site = each->site;
        uint64_t bytes = each->end - each->start;
        amount_add(&share_of(site, at_failure)->held, (struct amount){bytes, 1});
        int index = site->segment_of != NO_POOL ? site->segment_of : site->pool;
        if (index == NO_POOL)
            continue;
        struct pool *pool = &report->pools[index];
        struct pool_layout *layout = at_failure ? &pool->layout_at_failure : &pool->layout;
        if (site->segment_of == NO_POOL) {
            layout->in_use_bytes += bytes;
        } else if (!api_traits[site->gpu_api].page_bytes) {
            continue; /* its handles are no addresses */
        } else if (look_into(each, extents.items + extents.count, layout, at_failure)) {
            layout->occupied_bytes += bytes;
        } else {
            size_t known = idle_sizes.count;
            amount_add(&layout->idle, (struct amount){bytes, 1});
            layout->idle_sizes +=
                key_index_add(&idle_sizes, key_with_number((uint64_t)index, bytes)) == known;
        }
    }
    key_index_free(&idle_sizes);
}

void read_layouts(struct reading *reading, const struct site_records *by_site) {
    struct report *report = reading->report;
    struct extents now = {0};
    for (size_t i = 0; i < report->site_count; i++) {
        struct site *site = &report->sites[i];
        for (size_t j = 0;
             j < by_site[i].count && (site->pool != NO_POOL || site->segment_of != NO_POOL); j++) {
            const struct ledger_record *record = by_site[i].items[j];
            add_extent(reading, &now,
                       (struct extent){record->handle, record->handle + record->bytes, site});
        }
    }
    lay_out(report, now, false);

    const struct ledger_layout *kept =
        ledger_entry_at(reading->copy, reading->copy->header->failure_layout, LEDGER_LAYOUT);
    struct extents then = {0};
    for (size_t i = 0; kept && i < kept->count && i < LEDGER_ITEM_COUNT(kept, extents); i++) {
        const struct ledger_extent *extent = &kept->extents[i];
        int site = reading_site(reading, (ledger_ref)extent->site);
        if (site != NO_SITE)
            add_extent(reading, &then,
                       (struct extent){extent->start,
                                       extent->start + reading_figure(reading, extent->bytes),
                                       &report->sites[site]});
    }
    lay_out(report, then, true);
}
