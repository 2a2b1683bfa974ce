/* What a program says about itself through gpuleak.h. */
#include "preload/record/marks.h"

#include "preload/record/state.h"
#include "preload/store/requests.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* A program may name a phase on every frame. Beyond this many, the last one stands. */
enum { MAX_PHASES = 16384 };

static char first_phase[256]; /* named before the first GPU call */
static unsigned phase_count;

static void add_phase(const char *name, uint64_t start_ns) {
    ledger_ref name_ref = phase_count < MAX_PHASES ? record_string(name) : 0;
    if (phase_count == MAX_PHASES)
        record_notice(REMARK_PHASES_CUT, NULL, MAX_PHASES);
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
    cells_begin_ledger();
    if (first_phase[0])
        add_phase(first_phase, 0);
}

void record_phase(const char *name) {
    if (!name || inside_recorder)
        return;
    if (recorder_is_started()) {
        add_phase(name, clock_exact());
        return;
    }
    recorder_lock();
    snprintf(first_phase, sizeof first_phase, "%s", name);
    recorder_unlock();
}

static bool annotate(uint64_t handle, const char *label, uint16_t flags) {
    if (!recorder_is_started() || inside_recorder)
        return false;
    recorder_lock();
    struct ledger_record *record = record_lookup_anywhere(handle);
    if (record) {
        record->flags |= flags;
        if (label)
            label_set(record, label);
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
    if (recorder_is_started() && !inside_recorder) {
        recorder_lock();
        journals_close();
        recorder_unlock();
    }
    return atomic_load(&recorder.serial) + 1; /* never 0, which stands for no mark */
}

struct span {
    uint64_t start, end;
    bool is_block;
};

struct tally {
    uint64_t mark, count, bytes;
    uint64_t opaque_bytes; /* the part of `bytes` whose addresses we do not know */
    uint64_t block_bytes;
    struct span *spans;
    size_t span_count, span_room;
};

static void add_if_newer(struct ledger_record *record, void *context) {
    struct tally *tally = context;
    const struct ledger_site *site = ledger_at(record->site);
    if (atomic_load(&record->serial) < tally->mark ||
        ledger_is_set_apart(site->key.flags, record->flags))
        return;
    bool is_block = site->key.memory == MEMORY_POOLED;
    bool has_address = is_block || scope_has(record->scope, IS_ADDRESS);
    tally->count++;
    *(is_block ? &tally->block_bytes : &tally->bytes) += record->bytes;
    tally->opaque_bytes += has_address ? 0 : record->bytes;
    if (has_address && tally->span_count < tally->span_room)
        tally->spans[tally->span_count++] =
            (struct span){record->handle, record->handle + record->bytes, is_block};
}

static int outer_first(const void *left, const void *right) {
    const struct span *a = left;
    const struct span *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return a->end != b->end ? (a->end > b->end ? -1 : 1) : a->is_block - b->is_block;
}

static uint64_t bytes_of_outermost_blocks(struct span *spans, size_t count) {
    uint64_t bytes = 0;
    uint64_t reached = 0;
    qsort(spans, count, sizeof *spans, outer_first);
    for (size_t i = 0; i < count; i++) {
        if (spans[i].end <= reached)
            continue;
        bytes += spans[i].is_block ? spans[i].end - spans[i].start : 0;
        reached = spans[i].end;
    }
    return bytes;
}

/* A pool's block adds its bytes only where what it lies in is older than the mark. One that lies in
 * no known address range is taken to be in a buffer without an address, if there is one. */
void record_live_since(uint64_t mark, uint64_t *count, uint64_t *bytes) {
    struct tally tally = {.mark = mark};
    size_t size = 0;
    int saved_errno = errno;
    if (recorder_is_started() && !inside_recorder) {
        recorder_lock();
        records_visit(add_if_newer, &tally);
        size = tally.block_bytes ? tally.count * sizeof(struct span) : 0;
        void *spans =
            size ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                 : MAP_FAILED;
        if (spans != MAP_FAILED) {
            tally = (struct tally){.mark = mark, .spans = spans, .span_room = tally.count};
            records_visit(add_if_newer, &tally);
        }
        recorder_unlock();
    }
    if (tally.spans) {
        tally.block_bytes = bytes_of_outermost_blocks(tally.spans, tally.span_count);
        munmap(tally.spans, size);
    }
    errno = saved_errno;
    *count = tally.count;
    *bytes = tally.bytes +
             (tally.block_bytes > tally.opaque_bytes ? tally.block_bytes - tally.opaque_bytes : 0);
}

void recorder_snapshot(void) {
    if (recorder_is_started() && !inside_recorder)
        request_snapshot_and_wait();
}

static void visit_live(record_visitor *visit, void *context) {
    if (!recorder_is_started() || inside_recorder)
        return;
    recorder_lock();
    records_visit(visit, context);
    recorder_unlock();
}

static void count_suspect(struct ledger_record *record, void *context) {
    if (!((const struct ledger_site *)ledger_at(record->site))->segment_of)
        add_if_newer(record, context);
}

uint64_t recorder_check(uint64_t mark, char *text, size_t size) {
    struct tally tally = {.mark = mark};
    if (text && size)
        *text = '\0';
    visit_live(count_suspect, &tally);
    uint64_t leaked = tally.count ? request_check(mark ? mark : 1, text, size) : 0;
    return leaked == UINT64_MAX ? tally.count : leaked;
}

/* Beside a pool's blocks, virtual memory is its expandable segments. */
static bool is_segment(const struct ledger_site *site) {
    return site->segment_of || (site->key.kind == KIND_VIRTUAL && ledger->block_peak_bytes);
}

struct listing {
    uint64_t mark;
    struct listed_handle *items;
    size_t count, room;
};

static void list_if_newer(struct ledger_record *record, void *context) {
    struct listing *listing = context;
    const struct ledger_site *site = ledger_at(record->site);
    uint64_t serial = atomic_load(&record->serial);
    if (serial < listing->mark || ledger_is_set_apart(site->key.flags, record->flags) ||
        is_segment(site))
        return;
    if (listing->count < listing->room)
        listing->items[listing->count] =
            (struct listed_handle){serial, record->handle, record->bytes};
    listing->count++;
}

size_t record_list_since(uint64_t mark, struct listed_handle *items, size_t room) {
    struct listing listing = {.mark = mark, .items = items, .room = room};
    visit_live(list_if_newer, &listing);
    return listing.count;
}

static void add_to_figures(struct ledger_record *record, void *context) {
    struct use_figures *figures = context;
    const struct ledger_site *site = ledger_at(record->site);
    bool is_counted = memory_is_counted(site->key.memory);
    bool is_frameworks_block = site->total && !(site->key.flags & SITE_OWN_POOL);
    figures->live_bytes += is_counted ? record->bytes : 0;
    if ((is_counted || is_frameworks_block) && !is_segment(site)) {
        figures->in_use_bytes += record->bytes;
        figures->block_count++;
    }
    figures->handle_count += !record->bytes;
}

struct use_figures record_use_figures(void) {
    struct use_figures figures = {0};
    visit_live(add_to_figures, &figures);
    uint64_t peak = recorder_is_started() ? ledger->peak_bytes : 0;
    figures.peak_bytes = peak > figures.live_bytes ? peak : figures.live_bytes;
    return figures;
}

bool recorder_report_to(int descriptor, uint64_t mark, char *text, size_t size) {
    struct stat status;
    if (!recorder_is_started() || inside_recorder || fstat(descriptor, &status) != 0)
        return false;
    struct ledger_check *check = &ledger->control.check;
    check->json_descriptor = (uint64_t)descriptor;
    check->json_device = status.st_dev;
    check->json_inode = status.st_ino;
    request_check(mark, text, size);
    check->json_descriptor = 0;
    return true;
}

void recorder_waive_last_report(void) {
    if (recorder_is_started())
        ledger->control.check.waives_last_report = true;
}
