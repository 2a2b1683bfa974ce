/* A label is a holder as a search builds it, step by step. Indices are folded, so the many blocks
 * of one holder get equal labels, and a table gives those one number. */
#pragma once

#include "preload/record/holders.h"

struct __attribute__((packed)) label { /* so that equal ones have equal bytes */
    char path[160];                    /* packed */
    char detail[64];                   /* as in NOTE_KEPT_BY */
    uint32_t bound, length; /* of the first container on the path, where that has a bound */
    uint8_t root, cause, contents;
    bool is_closed;      /* what lies beyond adds nothing to it */
    bool is_void;        /* it is not to be stored */
    bool is_bare_handle; /* as in struct holder_words */

    /* The rest is Python's. */
    uint8_t model_length; /* of the path, where it entered a model; or 0 */
    bool is_librarys;     /* as in struct holder_words */
    bool is_folded;       /* it stands for many objects */
    bool model_is_folded;
    bool is_in_array;
    bool is_in_buffers;  /* of a model */
    bool has_attributes; /* its object is a dict of an object's attributes */
    bool is_transparent; /* its object is a tuple that only the interpreter knows of */
};

struct label label_start(enum root root, const char *name, enum cause cause);

/* Shortens its path to so many bytes. */
void label_cut(struct label *label, size_t length);

/* Equal labels have one number, which is never 0. */
struct labels {
    struct label *items;
    uint32_t count;
    uint16_t *slots;
};

/* Returns false if there is no memory for them. */
bool labels_open(struct labels *labels);
uint32_t labels_number(struct labels *labels, const struct label *label);
const struct label *labels_at(const struct labels *labels, uint32_t number);
void labels_free(struct labels *labels);

/* For holders_store, with the table as its context. */
struct holder_words labels_describe(uint32_t number, void *labels);
