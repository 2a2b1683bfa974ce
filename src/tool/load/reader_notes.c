/* The recorder's notes: failures, handovers, and what it could not see. */
#include "tool/load/reader_parts.h"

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

static void read_note(struct reading *reading, const struct ledger_note *note) {
    struct report *report = reading->report;
    switch (note->key.type) {
    case NOTE_FAILED_RELEASE:
        add_failure(reading, note, FINDING_FAILED_RELEASE);
        break;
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
    case NOTE_RETAIN: /* reached from the records */
        break;
    default:
        reading->damaged++;
    }
}

void read_notes(struct reading *reading) {
    for (size_t i = 0; i < reading->copy->entries[LEDGER_NOTE].count; i++) {
        const struct ledger_note *note = ledger_nth(reading->copy, LEDGER_NOTE, i);
        if (note->count)
            read_note(reading, note);
    }
}
