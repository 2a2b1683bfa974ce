#include "analysis/analysis.h"

#include "render/terminal.h"

#include <string.h>

static void find_user_frame(struct site *site) {
    for (size_t i = site->stack.count; i-- > 0;) {
        struct frame *frame = &site->stack.frames[i];
        frame->is_user = frame->line && strncmp(frame->file, "/usr/", strlen("/usr/")) != 0;
        if (frame->is_user)
            site->user_frame = (int)i;
    }
}

void analyse(struct report *report) {
    for (size_t i = 0; i < report->site_count; i++)
        find_user_frame(&report->sites[i]);
}

static void add(struct amount *sum, uint64_t bytes, uint64_t count) {
    sum->bytes += bytes;
    sum->count += count;
}

void analysis_summarise(struct report *report) {
    struct totals *totals = &report->totals;
    *totals = (struct totals){.peak_bytes = totals->peak_bytes,
                              .peak_time = totals->peak_time,
                              .dropped = totals->dropped};
    for (size_t i = 0; i < report->site_count; i++) {
        const struct site *site = &report->sites[i];
        uint64_t counted = memory_is_counted(site->memory) ? site->live.bytes : 0;
        totals->live_bytes += counted;
        totals->live_count += site->live.count;
        totals->allocations += site->allocations;
        add(&totals->by_memory[site->memory], site->live.bytes, site->live.count);
        add(&totals->by_owner[site->owner], counted, site->live.count);
        if (site->suppressed)
            add(&totals->suppressed, counted, site->live.count);
    }
    report->diagnosis = (struct text_list){0};
    report_add_text(report, &report->diagnosis,
                    report_format(report, "%s in %s objects is live.",
                                  format_bytes(totals->live_bytes).text,
                                  format_count(totals->live_count).text));
}

bool report_needs_attention(const struct report *report) {
    return report->totals.live_count > report->totals.suppressed.count || report->finding_count ||
           report->blind_spots.count || report->totals.dropped;
}

static uint64_t hash_text(uint64_t hash, const char *text) {
    do
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
    while (*text++);
    return hash;
}

uint64_t site_identity(const struct site *site) {
    uint64_t hash = hash_text(hash_text(0xcbf29ce484222325, site->api), kind_names[site->kind]);
    for (size_t i = 0; i < site->stack.count; i++) {
        const struct frame *frame = &site->stack.frames[i];
        hash = hash_text(hash ^ (frame->line ? frame->line : frame->offset), frame->function);
    }
    return hash;
}
