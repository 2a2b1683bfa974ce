/* What the parts of ledger_read share. */
#pragma once

#include "tool/load/reader_copy.h"

/* No machine has this much of anything: a larger figure is damage, and would overflow sums. */
#define LEDGER_LARGEST_FIGURE (UINT64_C(1) << 56)

struct reading {
    const struct ledger_copy *copy;
    struct symbols *symbols;
    struct report *report;
    struct report *scratch; /* an arena for what the report does not keep */
    size_t damaged;         /* entries, records and references that made no sense */

    int *site_indexes; /* by LEDGER_SITE: an index into the report's sites, or NO_SITE */
    int *pool_indexes; /* by LEDGER_SITE: for a SITE_POOL_TOTAL an index into the pools, or NO_POOL
                        */
    const char **strings;             /* by LEDGER_STRING */
    struct module_view *modules;      /* by LEDGER_MODULE */
    const struct ledger_note **cells; /* by LEDGER_STRING: the latest NOTE_CELL of that file */
    struct holder *holders;           /* by LEDGER_NOTE: zero for those of other types */
    struct memo *frames, *stacks;     /* what is symbolised so far */
    uint32_t run_count;               /* of releases, as in struct lifetime */
};

static inline double seconds_of(uint64_t nanoseconds) {
    return (double)nanoseconds / 1e9;
}

/* Counts a reference that leads nowhere as damage. One past the end of the copy is not counted: the
 * program made that entry while we copied, or its loss is already known. */
void reading_doubt(struct reading *reading, ledger_ref ref);

/* `figure`, or 0 if it is damage. */
uint64_t reading_figure(struct reading *reading, uint64_t figure);

/* Text that lives as long as the report; "" if there is none. */
const char *reading_string(struct reading *reading, ledger_ref ref);

/* An index into the report's sites, or NO_SITE. */
int reading_site(struct reading *reading, ledger_ref ref);

/* An index into the report's pools for a SITE_POOL_TOTAL, or NO_POOL. */
int reading_pool(struct reading *reading, ledger_ref ref);

/* Before the sites. */
void read_pools(struct reading *reading);

void reading_begin_stacks(struct reading *reading);
struct stack reading_stack(struct reading *reading, struct ledger_trace trace);
void reading_end_stacks(struct reading *reading);

/* Before the records and the notes. */
void read_holders(struct reading *reading);
/* Gives its site the holder of the LEDGER_NOTE with this index. */
void reading_add_holder(struct reading *reading, size_t note_index);

void read_records(struct reading *reading, uint64_t since_serial);
/* After identify_sites. Drops the remarks on pools whose library has made no such memory. */
void list_unseen(struct report *report);

void read_notes(struct reading *reading);

/* The holder's path that is packed in a string of the ledger, as text. */
const char *reading_path(struct reading *reading, ledger_ref ref);

void read_peak_facts(struct reading *reading);

/* The live records of one site, oldest first. */
struct site_records {
    const struct ledger_record **items;
    size_t count;
};

/* These take one site_records for each of the report's sites. */
void read_lives(struct reading *reading, const struct site_records *by_site);
void read_holds(struct reading *reading, const struct site_records *by_site);
void read_layouts(struct reading *reading, const struct site_records *by_site);
void read_retains(struct reading *reading, const struct site_records *by_site);
