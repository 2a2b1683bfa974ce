/* What a program says about itself through gpuleak.h. */
#include "preload/link/requests.h"
#include "preload/record/state.h"

#include <stdio.h>

/* A program may name a phase on every frame. Beyond this many, the last one stands. */
enum { MAX_PHASES = 16384 };

static char first_phase[256]; /* named before the first GPU call */
static unsigned phase_count;

static void add_phase(const char *name, uint64_t start_ns) {
    ledger_ref name_ref = phase_count < MAX_PHASES ? record_string(name) : 0;
    if (phase_count == MAX_PHASES)
        record_text_note(NOTE_REMARK, "only the first 16384 phases were recorded");
    recorder_lock();
    struct ledger_phase *phase = name_ref ? ledger_reserve(LEDGER_PHASE, sizeof *phase) : NULL;
    if (phase) {
        phase->start_ns = start_ns;
        phase->name = name_ref;
        ledger_publish(phase);
        phase_count++;
    }
    recorder_unlock();
}

void marks_begin_ledger(void) {
    phase_count = 0;
    if (first_phase[0])
        add_phase(first_phase, 0);
}

void record_phase(const char *name) {
    if (!name || inside_recorder)
        return;
    if (is_started()) {
        add_phase(name, clock_exact());
        return;
    }
    recorder_lock();
    snprintf(first_phase, sizeof first_phase, "%s", name);
    recorder_unlock();
}

static bool annotate(uint64_t handle, const char *label, uint16_t flags) {
    if (!is_started() || inside_recorder)
        return false;
    ledger_ref label_ref = record_string(label);
    recorder_lock();
    struct ledger_record *record = record_lookup_anywhere(handle);
    if (record) {
        record->flags |= flags;
        if (label_ref)
            record->label = label_ref;
    }
    recorder_unlock();
    return record != NULL;
}

bool record_label(uint64_t handle, const char *label) {
    return annotate(handle, label, 0);
}

bool record_keep(uint64_t handle) {
    return annotate(handle, NULL, RECORD_KEPT);
}

uint64_t record_mark(void) {
    return atomic_load(&recorder.serial);
}

struct tally {
    uint64_t mark, count, bytes;
};

static void add_if_newer(struct ledger_record *record, void *context) {
    struct tally *tally = context;
    const struct ledger_site *site = ledger_at(record->site);
    if (atomic_load(&record->serial) > tally->mark && !(record->flags & RECORD_KEPT) &&
        !(site->key.flags & SITE_RUNTIME)) {
        tally->count++;
        tally->bytes += record->bytes;
    }
}

void record_live_since(uint64_t mark, uint64_t *count, uint64_t *bytes) {
    struct tally tally = {.mark = mark};
    if (is_started() && !inside_recorder) {
        recorder_lock();
        records_visit(add_if_newer, &tally);
        recorder_unlock();
    }
    *count = tally.count;
    *bytes = tally.bytes;
}

void recorder_snapshot(uint64_t mark) {
    if (is_started() && !inside_recorder)
        request_snapshot_and_wait(mark);
}
