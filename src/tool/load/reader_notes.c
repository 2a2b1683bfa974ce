/* The recorder's notes: failures, handovers, and what it could not see. */
#include "tool/load/reader_parts.h"

#include "tool/model/sites.h"

#include <string.h>

/* Whether any pool has made a block since a failure, or has failed itself. */
static bool a_pool_went_on(const struct ledger_copy *copy, const struct ledger_note *failure) {
    for (size_t i = 0; i < copy->entries[LEDGER_SITE].count; i++) {
        const struct ledger_site *site = ledger_nth(copy, LEDGER_SITE, i);
        if (site->total && site->lives.newest_serial > failure->last_serial)
            return true;
    }
    for (size_t i = 0; i < copy->entries[LEDGER_NOTE].count; i++) {
        const struct ledger_note *note = ledger_nth(copy, LEDGER_NOTE, i);
        if (note->key.type == NOTE_POOL_FAILURE && note->last_ns >= failure->last_ns)
            return true;
    }
    return false;
}

static void add_failure(struct reading *reading, const struct ledger_note *note,
                        enum finding_type type) {
    if (note->key.fault >= FAULT_COUNT) {
        reading->damaged++;
        return;
    }
    struct finding *finding = report_add_finding(reading->report, type);
    finding->site = reading_site(reading, note->key.site);
    finding->api = reading_string(reading, note->key.api);
    finding->stack = reading_stack(reading, note->key.trace);
    finding->fault = note->key.fault;
    finding->error = note->key.error;
    finding->error_name = reading_string(reading, note->key.text);
    finding->count = reading_figure(reading, note->count);
    /* A request that failed may be of any size at all, such as (size_t)-1. */
    finding->bytes = note->bytes;
    finding->seconds = seconds_of(note->first_ns);
    finding->was_final =
        note->key.type == NOTE_ALLOCATION_FAILURE && !a_pool_went_on(reading->copy, note);
    struct report *report = reading->report;
    finding->work_after = report->work > note->last_work ? report->work - note->last_work : 0;
    for (size_t i = report->pool_count; note->key.type == NOTE_POOL_FAILURE && i-- > 0;)
        if (strcmp(report->pools[i].name, finding->api) == 0 &&
            (finding->pool == NO_POOL || !report->pools[i].is_on_host))
            finding->pool = (int)i;
}

static void add_handover(struct reading *reading, const struct ledger_note *note) {
    int index = reading_site(reading, note->key.site);
    int next = reading_site(reading, note->key.other);
    if (index == NO_SITE || next == NO_SITE)
        return;
    struct site *site = &reading->report->sites[index];
    site->handovers = report_grow(reading->report, site->handovers, site->handover_count,
                                  sizeof(struct handover));
    site->handovers[site->handover_count++] = (struct handover){
        .stack = reading_stack(reading, note->key.trace),
        .next = next,
        .released = {.bytes = note->bytes, .count = reading_figure(reading, note->count)},
    };
}

static void read_note(struct reading *reading, const struct ledger_note *note, size_t index) {
    struct report *report = reading->report;
    switch (note->key.type) {
    case NOTE_FAILED_RELEASE:
        add_failure(reading, note, FINDING_FAILED_RELEASE);
        break;
    case NOTE_KEPT_BY:
    case NOTE_KEPT_AT_PEAK:
        reading_add_holder(reading, index);
        break;
    case NOTE_POOL_FAILURE:
    case NOTE_ALLOCATION_FAILURE:
        add_failure(reading, note, FINDING_ALLOCATION_FAILURE);
        break;
    case NOTE_RELEASE_THEN_CREATE:
        add_handover(reading, note);
        break;
    case NOTE_NOTICE:
        if (note->key.fault < NOTICE_COUNT)
            report_add_notice(report, note->key.fault, reading_string(reading, note->key.text),
                              (uint32_t)note->key.error);
        else
            reading->damaged++;
        break;
    case NOTE_CELL:   /* read with the stacks */
    case NOTE_LAYER:  /* read with the timeline */
    case NOTE_RETAIN: /* reached from the records */
        break;
    default:
        reading->damaged++;
    }
}

static void read_searches(struct reading *reading) {
    for (size_t i = 0; i < reading->copy->entries[LEDGER_SITE].count; i++) {
        const struct ledger_site *entry = ledger_nth(reading->copy, LEDGER_SITE, i);
        int index = reading_site(reading, reading->copy->entries[LEDGER_SITE].items[i]);
        if (index == NO_SITE)
            continue;
        reading->report->sites[index].was_searched_fully = entry->was_searched_fully;
        reading->report->sites[index].held_at_exit = entry->held_at_exit;
    }
}

void read_notes(struct reading *reading) {
    read_searches(reading);
    reading->report->directory = reading_string(reading, reading->copy->header->directory);
    reading->report->class_path = reading_string(reading, reading->copy->header->class_path);
    for (size_t i = 0; i < reading->copy->entries[LEDGER_NOTE].count; i++) {
        const struct ledger_note *note = ledger_nth(reading->copy, LEDGER_NOTE, i);
        if (note->count)
            read_note(reading, note, i);
    }
}

static bool has_made_memory(const struct report *report, const char *library, bool is_on_host) {
    for (const struct site *site = report->sites; site < report->sites + report->site_count; site++)
        if (strcmp(site->maker, library) == 0 && memory_is_counted(site->memory) &&
            (site->kind == KIND_PINNED || site->kind == KIND_REGISTERED) == is_on_host)
            return true;
    return false;
}

void list_unseen(struct report *report) {
    size_t kept = 0;
    for (size_t i = 0; i < report->notice_count; i++) {
        struct notice notice = report->notices[i];
        bool is_pool = notice.type == REMARK_POOL_NOT_HOOKED;
        if (is_pool && !has_made_memory(report, notice.subject, notice.number))
            continue;
        if (is_pool || notice.type == REMARK_VIDEO_BUFFERS)
            report_add_text(report, &report->unseen, notice.subject);
        report->notices[kept++] = notice;
    }
    report->notice_count = kept;
}
