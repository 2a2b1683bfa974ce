/* The work clock, and what it tells of a block. Both the recorder and the reporter read these. */
#pragma once

#include "shared/ledger.h"

#include <stdbool.h>
#include <string.h>

/* A pile has at least this many blocks, from as many readings of the work clock. */
enum { PILE_LEAST = 8 };

static inline uint64_t work_clock(const struct ledger_header *header) {
    return header->turnovers + atomic_load_explicit(&header->commands, memory_order_relaxed);
}

static inline bool ledger_reads_use(const struct ledger_header *header) {
    return atomic_load_explicit(&header->commands, memory_order_relaxed) <
           atomic_load_explicit(&header->reads_until, memory_order_relaxed);
}

/* Events and mappings come with a command, which may only fill a new block. */
static inline bool ledger_release_is_work(enum kind kind) {
    return kind != KIND_EVENT && kind != KIND_MAPPING;
}

/* The life of a block up to `now`. One that has settled counts as in use for good. */
static inline struct ledger_lifetime lifetime_of(const struct ledger_header *header,
                                                 const struct ledger_record *record, uint64_t now) {
    uint64_t used = record->flags & (RECORD_WATCHED | RECORD_ESCAPED) ? record->used_work : 0;
    bool is_seen = (record->flags & (RECORD_WATCHED | RECORD_ESCAPED)) == RECORD_WATCHED &&
                   (record->flags & RECORD_FOLLOWED || ledger_reads_use(header)) &&
                   record->serial > header->unseen_serial;
    return (struct ledger_lifetime){.bytes = record->bytes,
                                    .count = 1,
                                    .is_unseen = !is_seen && !(record->flags & RECORD_SETTLED),
                                    .born = record->born_work,
                                    .used = record->flags & RECORD_SETTLED ? now
                                            : used > record->born_work     ? used
                                                                           : record->born_work,
                                    .died = now,
                                    .born_ns = record->born_ns,
                                    .kept_by = record->flags & RECORD_FOUND ? record->kept_by : 0};
}

/* Whether the timeline has heard of every use of a live block. */
static inline bool span_is_in_sight(const struct ledger_header *header,
                                    const struct ledger_record *record) {
    return !(record->flags & RECORD_SETTLED) && !lifetime_of(header, record, 0).is_unseen;
}

/* Whether a Python file's name is that of code made at run time, such as a notebook's cell. A pile
 * that such code makes is spread over as many stacks as there are cells. */
static inline bool script_is_generated(const char *file, size_t length) {
    return (length && file[0] == '<' && !memmem(file, length, "frozen", strlen("frozen"))) ||
           memmem(file, length, "/ipykernel_", strlen("/ipykernel_"));
}

/* Whether it is that of Python's own library, or of a package that was installed. */
static inline bool script_is_installed(const char *file, size_t length) {
    static const char *const parts[] = {"-packages/", "/lib/python3", "/lib64/python3", "<frozen "};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        if (memmem(file, length, parts[i], strlen(parts[i])))
            return true;
    return false;
}
