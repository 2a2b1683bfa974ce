/* The text of a record's label. It is a string of the ledger, padded to a power of two, which is
 * used again when the record has ended. */
#include "preload/record/state.h"

#include <string.h>
#include <sys/param.h>

enum { SMALLEST_BITS = 5, LARGEST_BITS = 12 };

/* By size. Each has the next in its last bytes. */
static ledger_ref free_labels[LARGEST_BITS + 1];

static void *link_of(struct ledger_string *label) {
    return (char *)label + label->entry.size - sizeof(ledger_ref);
}

void label_remove(struct ledger_record *record) {
    struct ledger_string *label = ledger_at(record->label);
    ledger_ref *first = &free_labels[__builtin_ctz(label->entry.size) % COUNT_OF(free_labels)];
    memcpy(link_of(label), first, sizeof *first);
    *first = record->label;
    record->label = 0;
}

void label_set(struct ledger_record *record, const char *text) {
    const size_t overhead = sizeof(struct ledger_string) + 1 + sizeof(ledger_ref);
    size_t length = MIN(strlen(text), (1 << LARGEST_BITS) - overhead);
    int bits = SMALLEST_BITS;
    while ((size_t)1 << bits < length + overhead)
        bits++;
    struct ledger_string *label = ledger_at(free_labels[bits]);
    if (free_labels[bits])
        memcpy(&free_labels[bits], link_of(label), sizeof *free_labels);
    else if ((label = ledger_reserve(LEDGER_STRING, (size_t)1 << bits)))
        ledger_publish(label);
    else
        return;
    *(char *)mempcpy(label->text, text, length) = '\0';
    if (record->label)
        label_remove(record);
    record->label = ledger_ref_of(label);
}

void labels_forget(void) {
    memset(free_labels, 0, sizeof free_labels);
}
