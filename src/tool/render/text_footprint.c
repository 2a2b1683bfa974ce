/* Our total beside the driver's and the host's. */
#include "tool/base/figures.h"
#include "tool/model/sites.h"
#include "tool/render/text_page.h"
#include "tool/render/wording.h"

enum { DRIVER_RESOLUTION_BYTES = 1 << 20 };

/* A verdict is worth its place once something has moved. */
static const char *say_gauge(struct page *page, enum gauge gauge) {
    const struct sample *sample = latest_sample(page->report, gauge);
    const struct trend *trend = &page->report->footprint.judged.trends[gauge];
    if (!sample)
        return "unknown";
    struct figure bytes = format_bytes((uint64_t)sample->bytes[gauge]);
    if (trend->verdict == VERDICT_GROWING)
        return report_format(page->arena, "%s (growing by %s)", bytes.text,
                             format_byte_rate(trend->bytes_per_second).text);
    bool is_main = gauge == GAUGE_DRIVER || gauge == GAUGE_RESIDENT;
    if (trend->verdict != VERDICT_UNDECIDED && is_main)
        return report_format(page->arena, "%s (%s)", bytes.text, verdict_names[trend->verdict]);
    return report_format(page->arena, "%s", bytes.text);
}

static const char *say_driver(struct page *page) {
    const struct footprint *footprint = &page->report->footprint;
    if (!latest_sample(page->report, GAUGE_DRIVER))
        return "unknown: it gives no figure for this process";
    const char *parts = "";
    for (size_t i = 0; i < footprint->judged.part_count; i++) {
        int64_t bytes = footprint->judged.parts[i].bytes;
        if (bytes < 0 && bytes > -DRIVER_RESOLUTION_BYTES)
            bytes = 0;
        parts = say_next(page->arena, parts,
                         report_format(page->arena, "%s %s", footprint->judged.parts[i].name,
                                       bytes < 0 ? format_bytes_change(bytes).text
                                                 : format_bytes((uint64_t)bytes).text));
    }
    return report_format(page->arena, "%s%s%s", say_gauge(page, GAUGE_DRIVER), *parts ? ": " : "",
                         parts);
}

static const char *say_host(struct page *page) {
    static const enum gauge gauges[] = {GAUGE_HEAP, GAUGE_LIBRARIES, GAUGE_SHARED};
    if (!latest_sample(page->report, GAUGE_RESIDENT))
        return "unknown";
    const char *parts = "";
    for (size_t i = 0; i < sizeof gauges / sizeof *gauges; i++) {
        const struct sample *sample = latest_sample(page->report, gauges[i]);
        if (sample && sample->bytes[gauges[i]])
            parts = say_next(page->arena, parts,
                             report_format(page->arena, "%s %s",
                                           gauges[i] == GAUGE_HEAP ? say_heap(page->report)
                                                                   : gauge_names[gauges[i]],
                                           say_gauge(page, gauges[i])));
    }
    uint64_t pinned = page->report->totals.by_memory[MEMORY_HOST].bytes;
    return report_format(
        page->arena, "%s%s%s%s", say_gauge(page, GAUGE_RESIDENT), *parts ? ": " : "", parts,
        pinned ? report_format(page->arena, "; pinned %s", format_bytes(pinned).text) : "");
}

void print_footprint(struct page *page) {
    const struct report *report = page->report;
    bool is_shared = false;
    for (size_t i = 0; i < report->device_count; i++)
        is_shared |= report->devices[i].shares_host_memory;
    print_total(page, "Driver", say_driver(page));
    print_total(page, "Host", say_host(page));
    if (is_shared)
        print_total(page, "", "The device and the host share one memory.");
}
