/* Derives all that is live from the records, which are right even after a kill. */
#include "tool/load/reader_parts.h"

#include "tool/base/pattern.h"
#include "tool/base/ranges.h"

#include <stdlib.h>
#include <string.h>

static void add(struct amount *amount, uint64_t bytes) {
    amount->bytes += bytes;
    amount->count++;
}

/* Counts each site's records and, once there is room for them, lists them. */
static void sort_into_sites(struct reading *reading, struct site_records *by_site,
                            uint64_t since_serial) {
    const struct ledger_copy *copy = reading->copy;
    uint64_t total_bytes = 0;
    for (size_t i = 0; i < copy->entries[LEDGER_RECORDS].count; i++) {
        const struct ledger_records *block = ledger_nth(copy, LEDGER_RECORDS, i);
        for (size_t slot = 0; slot < LEDGER_ITEM_COUNT(block, records); slot++) {
            const struct ledger_record *record = &block->records[slot];
            if (!record->serial || record->serial < since_serial)
                continue;
            if (!record->site || record->bytes > LEDGER_LARGEST_FIGURE - total_bytes) {
                reading->damaged++;
                continue;
            }
            int site = reading_site(reading, record->site);
            if (site == NO_SITE)
                continue;
            total_bytes += record->bytes;
            if (by_site[site].items)
                by_site[site].items[by_site[site].count] = record;
            by_site[site].count++;
        }
    }
}

static int oldest_first(const void *left, const void *right) {
    uint64_t a = (*(const struct ledger_record *const *)left)->serial;
    uint64_t b = (*(const struct ledger_record *const *)right)->serial;
    return (a > b) - (a < b);
}

static struct site_records *records_by_site(struct reading *reading, uint64_t since_serial) {
    size_t site_count = reading->report->site_count;
    struct site_records *by_site = report_alloc(reading->scratch, site_count, sizeof *by_site);
    sort_into_sites(reading, by_site, since_serial);
    for (size_t i = 0; i < site_count; i++)
        by_site[i] = (struct site_records){
            .items = report_alloc(reading->scratch, by_site[i].count, sizeof(void *))};
    sort_into_sites(reading, by_site, since_serial);
    for (size_t i = 0; i < site_count; i++)
        qsort(by_site[i].items, by_site[i].count, sizeof(void *), oldest_first);
    return by_site;
}

static int device_of(const struct report *report, const struct ledger_record *record) {
    return record->device <= report->device_count ? record->device - 1 : -1;
}

static int main_device(const struct amount *by_device, size_t count) {
    int best = -1;
    struct amount most = {0};
    for (size_t i = 0; i < count; i++) {
        struct amount here = by_device[i];
        if (here.bytes > most.bytes || (here.bytes == most.bytes && here.count > most.count)) {
            most = here;
            best = (int)i;
        }
    }
    return best;
}

static void total_site(struct reading *reading, struct site *site, struct site_records records,
                       struct amount *by_thread) {
    struct report *report = reading->report;
    struct amount by_device[LEDGER_MAX_DEVICES] = {0};
    for (size_t i = 0; i < records.count; i++) {
        const struct ledger_record *record = records.items[i];
        uint64_t counted_bytes = memory_is_counted(site->memory) ? record->bytes : 0;
        add(&site->live, record->bytes);
        if (record->flags & RECORD_KEPT)
            add(&site->kept, record->bytes);
        int device = device_of(report, record);
        if (device >= 0) {
            add(&by_device[device], record->bytes);
            add(&report->devices[device].live, counted_bytes);
        }
        int index = ledger_index_of(reading->copy, record->thread, LEDGER_THREAD);
        if (index >= 0) {
            const struct ledger_thread *thread = ledger_nth(reading->copy, LEDGER_THREAD, index);
            add(&by_thread[index], counted_bytes);
            if (thread->ended)
                add(&site->of_ended_threads, record->bytes);
        }
    }
    site->device = main_device(by_device, report->device_count);
}

static void choose_survivors(struct reading *reading, struct site *site,
                             struct site_records records) {
    size_t count = records.count < SITE_MAX_SURVIVORS ? records.count : SITE_MAX_SURVIVORS;
    site->survivors = report_alloc(reading->report, count, sizeof *site->survivors);
    site->survivor_count = count;
    for (size_t i = 0; i < count; i++) {
        const struct ledger_record *record =
            records.items[count > 1 ? i * (records.count - 1) / (count - 1) : 0];
        const struct ledger_thread *thread =
            ledger_entry_at(reading->copy, record->thread, LEDGER_THREAD);
        site->survivors[i] = (struct survivor){
            .born = seconds_of(record->born_ns),
            .handle = record->handle,
            .bytes = record->bytes,
            .references = record->references,
            .thread = thread ? (int32_t)(thread->id & INT32_MAX) : 0,
            .device = device_of(reading->report, record),
            .label = reading_string(reading, record->label),
        };
    }
}

/* A frame of generated code may be stored by its shape, and then each handle has its true name for
 * a label. Where they agree, the stack gets it back. */
static void restore_generated_name(struct report *report, struct site *site) {
    const char *name =
        site->survivor_count == site->live.count && site->live.count ? site->survivors->label : "";
    for (size_t i = 0; i < site->survivor_count; i++)
        if (strcmp(site->survivors[i].label, name) != 0)
            return;
    for (size_t i = 0; *name && i < site->stack.count; i++) {
        const struct frame *frame = &site->stack.frames[i];
        bool is_file = strchr(frame->file, '*');
        const char *shape = is_file ? frame->file : frame->function;
        if (frame->language != LANGUAGE_PYTHON || !strchr(shape, '*') ||
            !pattern_matches(shape, name))
            continue;
        struct frame *own = report_alloc(report, site->stack.count, sizeof *own);
        site->stack.frames = memcpy(own, site->stack.frames, site->stack.count * sizeof *own);
        *(is_file ? &own[i].file : &own[i].function) = name;
        for (size_t j = 0; j < site->survivor_count; j++)
            site->survivors[j].label = "";
        return;
    }
}

static void list_threads(struct reading *reading, const struct amount *by_thread) {
    struct report *report = reading->report;
    for (size_t i = 0; i < reading->copy->entries[LEDGER_THREAD].count; i++) {
        if (!by_thread[i].count)
            continue;
        const struct ledger_thread *thread = ledger_nth(reading->copy, LEDGER_THREAD, i);
        report->threads =
            report_grow(report, report->threads, report->thread_count, sizeof *report->threads);
        report->threads[report->thread_count++] = (struct thread){
            .id = (int32_t)(thread->id & INT32_MAX),
            .name = report_text(report, thread->name, strnlen(thread->name, sizeof thread->name)),
            .ended = thread->ended,
            .live = by_thread[i],
        };
    }
}

static uint64_t covered_length(struct ranges *ranges) {
    ranges_sort(ranges);
    uint64_t length = 0;
    uint64_t reached = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        const struct range *range = &ranges->items[i];
        if (range->end > reached) {
            length += range->end - (range->start > reached ? range->start : reached);
            reached = range->end;
        }
    }
    return length;
}

static void forget_bytes(struct bucket *buckets, size_t count) {
    for (size_t i = 0; i < count; i++)
        buckets[i].min_bytes = buckets[i].max_bytes = buckets[i].last_bytes = 0;
}

/* Many buffers may be made over the same memory. Then only their number says whether they grow. */
static void count_borrowed_once(struct site *site, struct site_records records) {
    struct ranges ranges = {0};
    for (size_t i = 0; i < records.count; i++)
        ranges_add(&ranges, records.items[i]->address,
                   records.items[i]->address + records.items[i]->bytes, 0);
    uint64_t bytes = covered_length(&ranges);
    ranges_free(&ranges);
    if (bytes >= site->live.bytes)
        return;
    for (size_t i = 0; i < site->lives.count; i++)
        site->lives.items[i].size.bytes = i ? 0 : bytes;
    site->live.bytes = bytes;
    site->pile.top.bytes = bytes;
    site->kept.bytes = site->kept.bytes < bytes ? site->kept.bytes : bytes;
    forget_bytes(site->history.buckets, site->history.count);
    forget_bytes(site->history.recent, site->history.recent_count);
}

/* The driver takes device memory in whole pages, and packs small blocks into them. */
static int64_t rounding_bytes(const struct reading *reading, const struct site_records *by_site) {
    const struct report *report = reading->report;
    struct ranges pages = {0};
    uint64_t bytes = 0;
    bool has_pages = false;
    for (size_t i = 0; i < reading->copy->entries[LEDGER_SITE].count; i++) {
        const struct ledger_site *entry = ledger_nth(reading->copy, LEDGER_SITE, i);
        int index = reading->site_indexes[i];
        uint64_t page = index == NO_SITE ? 0 : api_traits[report->sites[index].gpu_api].page_bytes;
        if (!page)
            continue;
        has_pages = true;
        if (entry->key.kind != KIND_DEVICE || entry->key.memory != MEMORY_DEVICE ||
            (entry->key.flags & SITE_POOLED_BY_DRIVER))
            continue;
        for (size_t n = 0; n < by_site[index].count; n++) {
            const struct ledger_record *record = by_site[index].items[n];
            uint64_t end = record->handle + record->bytes + page - 1;
            ranges_add(&pages, record->handle / page * page, end / page * page, 0);
            bytes += record->bytes;
        }
    }
    uint64_t taken = covered_length(&pages);
    ranges_free(&pages);
    return has_pages && taken >= bytes ? (int64_t)(taken - bytes) : UNKNOWN_BYTES;
}

void read_records(struct reading *reading, uint64_t since_serial) {
    struct report *report = reading->report;
    struct site_records *by_site = records_by_site(reading, since_serial);
    struct amount *by_thread = report_alloc(
        reading->scratch, reading->copy->entries[LEDGER_THREAD].count, sizeof *by_thread);
    read_lives(reading, by_site);
    for (size_t i = 0; i < report->site_count; i++) {
        total_site(reading, &report->sites[i], by_site[i], by_thread);
        choose_survivors(reading, &report->sites[i], by_site[i]);
        restore_generated_name(report, &report->sites[i]);
        if (report->sites[i].memory == MEMORY_BORROWED)
            count_borrowed_once(&report->sites[i], by_site[i]);
    }
    list_threads(reading, by_thread);
    read_holds(reading, by_site);
    read_layouts(reading, by_site);
    read_retains(reading, by_site);
    if (!since_serial)
        report->footprint.rounding_bytes = rounding_bytes(reading, by_site);
}
