#include "preload/holders/label_table.h"

#include "preload/base/arena.h"

#include <string.h>

enum {
    MOST_LABELS = 1 << 14,
    VOID_LABEL = 1, /* stands for all that there is no room for */
};

struct label label_start(enum root root, const char *name, enum cause cause) {
    struct label label = {.root = root, .cause = cause};
    path_start(label.path, sizeof label.path, name);
    return label;
}

void label_cut(struct label *label, size_t length) {
    memset(label->path + length, 0, sizeof label->path - length);
}

static const size_t labels_bytes = MOST_LABELS * (sizeof(struct label) + 2 * sizeof(uint16_t));

bool labels_open(struct labels *labels) {
    labels->items = pages_resize(NULL, 0, labels_bytes);
    if (!labels->items)
        return false;
    labels->slots = (uint16_t *)(labels->items + MOST_LABELS);
    labels->items[labels->count++] = (struct label){.is_void = true, .is_closed = true};
    return true;
}

uint32_t labels_number(struct labels *labels, const struct label *label) {
    uint32_t at = label->cause;
    for (const char *letter = label->path; *letter; letter++)
        at = at * 31 + (unsigned char)*letter;
    for (;; at++) {
        uint16_t *slot = &labels->slots[at % (2 * MOST_LABELS)];
        if (!*slot && labels->count == MOST_LABELS)
            return VOID_LABEL;
        if (!*slot) {
            labels->items[labels->count] = *label;
            *slot = (uint16_t)++labels->count;
        }
        if (memcmp(&labels->items[*slot - 1], label, sizeof *label) == 0)
            return *slot;
    }
}

const struct label *labels_at(const struct labels *labels, uint32_t number) {
    return &labels->items[number - 1];
}

void labels_free(struct labels *labels) {
    pages_free(labels->items, labels_bytes);
}

struct holder_words labels_describe(uint32_t number, void *labels) {
    const struct label *label = labels_at(labels, number);
    return (struct holder_words){.root = label->root,
                                 .path = label->path,
                                 .detail = label->detail,
                                 .is_bare_handle = label->is_bare_handle,
                                 .is_in_array = label->is_in_array,
                                 .is_librarys = label->is_librarys,
                                 .cause = label->cause,
                                 .contents = label->contents,
                                 .bound = label->bound,
                                 .length = label->length};
}
