/* The facts of the peak: the large blocks' lives around it, and the driver's own memory then. */
#include "shared/pile.h"
#include "tool/base/key_index.h"
#include "tool/load/reader_parts.h"

#include <sys/param.h>

/* By the numbers of c10::ScalarType, which PyTorch keeps for its stored models. */
static const char *const element_types[] = {"uint8",
                                            "int8",
                                            "int16",
                                            "int32",
                                            "int64",
                                            "float16",
                                            "float32",
                                            "float64",
                                            "complex32",
                                            "complex64",
                                            "complex128",
                                            "bool",
                                            "qint8",
                                            "quint8",
                                            "qint32",
                                            "bfloat16",
                                            [23] = "float8_e5m2",
                                            "float8_e4m3fn",
                                            [27] = "uint16",
                                            "uint32",
                                            "uint64"};

static const char *element_type_of(const struct ledger_span *entry) {
    size_t number = (size_t)entry->element_type - 1;
    return number < sizeof element_types / sizeof *element_types && element_types[number]
               ? element_types[number]
               : "";
}

struct layers {
    struct key_index addresses;
    const char **paths;
};

static struct layers read_layers(struct reading *reading) {
    size_t count = reading->copy->entries[LEDGER_NOTE].count;
    struct layers layers = {
        .paths = report_alloc(reading->scratch, count + LEDGER_SPANS, sizeof *layers.paths)};
    for (size_t i = 0; i < count; i++) {
        const struct ledger_note *note = ledger_nth(reading->copy, LEDGER_NOTE, i);
        if (note->key.type == NOTE_LAYER && note->count)
            layers.paths[key_index_add(&layers.addresses, key_with_number(0, note->bytes))] =
                reading_path(reading, note->key.text);
    }
    return layers;
}

static const char *path_of_layer(struct layers *layers, uint64_t address) {
    const char *path =
        layers->paths[key_index_add(&layers->addresses, key_with_number(0, address))];
    return path ? path : "";
}

static bool is_unseen(const struct reading *reading, const struct ledger_span *entry) {
    if (entry->flags & SPAN_UNSEEN || entry->died != SPAN_IS_LIVE)
        return entry->flags & SPAN_UNSEEN;
    const struct ledger_record *record = ledger_record_at(reading->copy, entry->record);
    return !record || !span_is_in_sight(reading->copy->header, record);
}

static struct span read_span(struct reading *reading, const struct ledger_span *entry,
                             size_t count) {
    struct span span = {
        .site = entry->bytes ? reading_site(reading, entry->site) : NO_SITE,
        .bytes = MIN(reading_figure(reading, entry->bytes), LEDGER_LARGEST_FIGURE / LEDGER_SPANS),
        .live_bytes = reading_figure(reading, entry->live_bytes),
        .block_bytes = reading_figure(reading, entry->block_bytes),
        .used = MIN(entry->used, count - 1),
        .died = MIN(entry->died, count - 1),
        .is_live = entry->died == SPAN_IS_LIVE,
        .was_used = entry->flags & SPAN_USED,
        .is_unseen = is_unseen(reading, entry),
        .was_used_in_backward = entry->flags & SPAN_USED_IN_BACKWARD,
        .ended_in_backward = entry->flags & SPAN_ENDED_IN_BACKWARD,
        .is_shaped_by_view = entry->flags & SPAN_SHAPED_BY_VIEW,
        .holder = entry->holder,
        .was_held_while_idle = entry->flags & SPAN_HELD_WHILE_IDLE,
        .was_in_earlier_peak = entry->flags & SPAN_IN_EARLIER_PEAK,
        .was_live_at_failure = entry->flags & SPAN_LIVE_AT_FAILURE,
        .element_type = element_type_of(entry),
        .shape.count = MIN(entry->dimension_count, LEDGER_MOST_DIMENSIONS),
    };
    span.shape.items = report_alloc(reading->report, span.shape.count, sizeof *span.shape.items);
    for (size_t i = 0; i < span.shape.count; i++)
        span.shape.items[i] = entry->dimensions[i];
    if (span.died > span.used && (entry->last_use.native || entry->last_use.script))
        span.last_use = reading_stack(reading, entry->last_use);
    return span;
}

static void read_overheads(struct reading *reading, int64_t *bytes, const int64_t *stored) {
    for (int i = 0; i < OVERHEAD_COUNT; i++)
        bytes[i] = (int64_t)reading_figure(reading, (uint64_t)MAX(stored[i], 0));
}

void read_peak_facts(struct reading *reading) {
    const struct ledger_header *header = reading->copy->header;
    struct peak_facts *facts = &reading->report->peak_facts;
    facts->block_peak_time = seconds_of(header->block_peak_ns);
    read_overheads(reading, facts->overheads_at_peak, header->overheads_at_peak);
    const struct ledger_layout *layout =
        ledger_entry_at(reading->copy, header->failure_layout, LEDGER_LAYOUT);
    if (layout)
        read_overheads(reading, facts->overheads_at_failure, layout->overhead_bytes);

    const struct ledger_timeline *timeline =
        ledger_entry_at(reading->copy, header->timeline, LEDGER_TIMELINE);
    if (!timeline)
        return;
    facts->span_count = MIN(timeline->count, LEDGER_SPANS);
    facts->commands = header->commands;
    facts->failure_tick = MIN(timeline->failure_tick, facts->span_count);
    facts->earlier_live_bytes = reading_figure(reading, timeline->earlier_live_bytes);
    facts->earlier_block_bytes = reading_figure(reading, timeline->earlier_block_bytes);
    facts->spans = report_alloc(reading->report, facts->span_count, sizeof *facts->spans);
    struct layers layers = read_layers(reading);
    for (size_t i = 0; i < facts->span_count; i++) {
        facts->spans[i] = read_span(reading, &timeline->spans[i], facts->span_count);
        facts->spans[i].layer = path_of_layer(&layers, timeline->spans[i].layer);
    }
    key_index_free(&layers.addresses);
}
