/* The reader's private copy of a ledger, and the only ways into it: each checks its reference. */
#pragma once

#include "tool/load/reader.h"

enum { LEDGER_TYPE_LIMIT = LEDGER_TIMELINE + 1, LEDGER_ENTRY_ALIGNMENT = 8 };

struct ledger_refs {
    ledger_ref *items; /* ascending */
    size_t count;
};

struct ledger_copy {
    union {
        char *bytes;
        struct ledger_header *header;
    };
    uint64_t size;       /* up to the end of the last good entry */
    uint64_t lost_bytes; /* of entries after it, which are damaged or cut off */
    struct ledger_refs entries[LEDGER_TYPE_LIMIT];
    uint32_t *positions; /* by ref / 8: 1 + the entry's index among those of its type, or 0 */
};

/* Where the entry after this one starts, or 0 if this is no good entry that ends by `limit`. */
uint64_t ledger_entry_end(struct ledger_entry entry, uint64_t ref, uint64_t limit);

/* Returns how many of `size` bytes could be read. */
size_t ledger_pread(int descriptor, void *buffer, size_t size, uint64_t offset);

/* The entry of this type at `ref`, which is at least as large as its struct; or NULL. */
const void *ledger_entry_at(const struct ledger_copy *copy, ledger_ref ref, enum ledger_type type);

/* Its index in `entries[type]`, or -1. */
int ledger_index_of(const struct ledger_copy *copy, ledger_ref ref, enum ledger_type type);

const void *ledger_nth(const struct ledger_copy *copy, enum ledger_type type, size_t index);

/* The live record at `ref`, or NULL. */
const struct ledger_record *ledger_record_at(const struct ledger_copy *copy, ledger_ref ref);

/* How many items there are in the array that ends an entry. */
#define LEDGER_ITEM_COUNT(pointer, array) \
    (((pointer)->entry.size - offsetof(typeof(*(pointer)), array)) / sizeof((pointer)->array[0]))

/* A return address may be on the next line, or in the next function: the call is just before it. */
static inline uint64_t ledger_instruction(const struct ledger_native_frame *frame) {
    return frame->address - !frame->interrupted;
}
