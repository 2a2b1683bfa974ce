/* Who keeps a site's handles alive: other handles, and the program's own retains. */
#include "tool/load/reader_parts.h"

#include <stdlib.h>

enum { MAX_RETAINS_OF_A_HANDLE = 64, MAX_RETAINS_OF_A_SITE = 256 };

static int ascending(const void *left, const void *right) {
    ledger_ref a = *(const ledger_ref *)left;
    ledger_ref b = *(const ledger_ref *)right;
    return (a > b) - (a < b);
}

/* The references, other than 0, in one field of a site's records, in order. */
static struct ledger_refs sorted_refs(struct reading *reading, struct site_records records,
                                      size_t field) {
    struct ledger_refs refs = {0};
    for (size_t i = 0; i < records.count; i++) {
        ledger_ref ref = *(const ledger_ref *)((const char *)records.items[i] + field);
        if (!ref)
            continue;
        if (!refs.items)
            refs.items = report_alloc(reading->scratch, records.count, sizeof ref);
        refs.items[refs.count++] = ref;
    }
    if (refs.count)
        qsort(refs.items, refs.count, sizeof *refs.items, ascending);
    return refs;
}

static size_t run_length(struct ledger_refs refs, size_t first) {
    size_t end = first + 1;
    while (end < refs.count && refs.items[end] == refs.items[first])
        end++;
    return end - first;
}

static void add_hold(struct report *report, struct site *site, int holder, uint64_t bytes) {
    /* Holders come in order, so one that is known already is the last. */
    if (!site->hold_count || site->holds[site->hold_count - 1].holder != holder) {
        site->holds = report_grow(report, site->holds, site->hold_count, sizeof *site->holds);
        site->holds[site->hold_count++].holder = holder;
    }
    struct amount *held = &site->holds[site->hold_count - 1].held;
    held->bytes += bytes;
    held->count++;
}

void read_holds(struct reading *reading, const struct site_records *by_site) {
    struct report *report = reading->report;
    for (size_t holder = 0; holder < report->site_count; holder++) {
        struct ledger_refs parents =
            sorted_refs(reading, by_site[holder], offsetof(struct ledger_record, parent));
        for (size_t i = 0; i < parents.count; i += run_length(parents, i)) {
            const struct ledger_record *parent = ledger_record_at(reading->copy, parents.items[i]);
            if (!parent || parent->references)
                continue;
            int site = reading_site(reading, parent->site);
            /* A parent that is older than the program's mark is not listed as live. */
            if (site != NO_SITE && by_site[site].count &&
                parent->serial >= by_site[site].items[0]->serial)
                add_hold(report, &report->sites[site], (int)holder,
                         reading_figure(reading, parent->bytes));
        }
    }
}

/* One site's retains. A call may come up in a handle's chain more than once, and counts once. */
struct retain_tally {
    struct site *site;
    size_t count;
    const struct ledger_note *notes[MAX_RETAINS_OF_A_SITE];
    ledger_ref counted_for[MAX_RETAINS_OF_A_SITE]; /* the head of the chain that did so last */
};

static bool is_same_call(const struct ledger_note *a, const struct ledger_note *b) {
    return a->key.api == b->key.api && a->key.trace.native == b->key.trace.native &&
           a->key.trace.script == b->key.trace.script;
}

static void count_retain(struct reading *reading, struct retain_tally *tally,
                         const struct ledger_note *note, ledger_ref head, size_t handles) {
    struct site *site = tally->site;
    size_t i = 0;
    while (i < tally->count && !is_same_call(tally->notes[i], note))
        i++;
    if (i == MAX_RETAINS_OF_A_SITE)
        return;
    if (i == tally->count) {
        site->retains = report_grow(reading->report, site->retains, i, sizeof *site->retains);
        site->retains[site->retain_count++] = (struct retain){
            .api = reading_string(reading, note->key.api),
            .stack = reading_stack(reading, note->key.trace),
        };
        tally->notes[tally->count++] = note;
    } else if (tally->counted_for[i] == head) {
        return;
    }
    tally->counted_for[i] = head;
    site->retains[i].handles += handles;
}

static void count_chain(struct reading *reading, struct retain_tally *tally, ledger_ref head,
                        size_t handles) {
    ledger_ref ref = head;
    for (int length = 0; ref && length < MAX_RETAINS_OF_A_HANDLE; length++) {
        const struct ledger_note *note = ledger_entry_at(reading->copy, ref, LEDGER_NOTE);
        if (!note || note->key.type != NOTE_RETAIN) {
            reading_doubt(reading, ref);
            return;
        }
        count_retain(reading, tally, note, head, handles);
        ref = note->key.other;
    }
}

void read_retains(struct reading *reading, const struct site_records *by_site) {
    struct retain_tally tally = {0};
    for (size_t index = 0; index < reading->report->site_count; index++) {
        tally.site = &reading->report->sites[index];
        tally.count = 0;
        struct ledger_refs heads =
            sorted_refs(reading, by_site[index], offsetof(struct ledger_record, retains));
        for (size_t i = 0; i < heads.count; i += run_length(heads, i))
            count_chain(reading, &tally, heads.items[i], run_length(heads, i));
    }
}
