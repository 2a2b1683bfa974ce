/* The one description of the JSON report: where each field lies in the model, and what it means.
 * The writer, the reader and the published schema all follow it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Raised only for a change that would mislead an older reader. New fields don't count. */
enum { JSON_FORMAT = 1 };

enum field_type {
    FIELD_BOOL,
    FIELD_INT,
    FIELD_UINT,
    FIELD_INT64,
    FIELD_UINT64,
    FIELD_ADDRESS, /* a uint64_t as "0x...": most readers of JSON keep only 53 bits of a number */
    FIELD_SECONDS, /* a double, kept to the nanosecond */
    FIELD_REAL,
    FIELD_TEXT,
    FIELD_NAME,   /* an enum, as one of `names` */
    FIELD_EQUALS, /* whether an enum, which another field gives in full, has the value `constant` */
    FIELD_OBJECT, /* a struct, as an object of its `members` */
    FIELD_ROW,    /* the same as an array, for what a report has by the million */
    FIELD_LIST,   /* a pointer to `item`s, and their count */
    FIELD_MAP,    /* a C array of `item`s, as an object with one for each of `names` */
};

struct field {
    const char *name; /* NULL for an item, and at the end of `members` */
    const char *meaning;
    enum field_type type;
    bool required;  /* a report without it is refused */
    bool promised;  /* every report that gpuleak ever wrote has it, so the schema requires it */
    bool nullable;  /* a negative value is unknown, and is written as null */
    bool open;      /* later versions add `names`: one that we don't know is read as the last */
    bool line_each; /* each item starts a line, for grep and diff */
    size_t offset;  /* in the struct that holds it */
    size_t count_offset;
    const struct field *members;
    const char *members_name; /* that of their table: "frame_fields" */
    const struct field *item;
    size_t item_size;
    const char *const *names;
    size_t name_count;
    unsigned constant;
    /* Given the struct that holds the field, whether it is written. NULL for always. */
    bool (*applies)(const void *holder);
};

/* The members of a `struct report`. */
extern const struct field report_fields[];

/* NULL if none of `members` has this name. */
const struct field *field_named(const struct field *members, const char *name);
