/* Amounts and stacks, which every part of the model has. */
#pragma once

#include "shared/kinds.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define UNKNOWN_BYTES (-1)
#define NO_SITE (-1)
#define NO_POOL (-1)

struct amount {
    uint64_t bytes, count;
};

static inline void amount_add(struct amount *sum, struct amount part) {
    sum->bytes += part.bytes;
    sum->count += part.count;
}

struct frame {
    const char *function; /* demangled */
    const char *file;
    const char *module; /* its path; "" for an interpreted frame */
    uint64_t offset;    /* in the module's ELF file */
    uint32_t line;      /* 0 when unknown */
    enum language language;
    bool inlined;               /* into the next frame */
    bool in_program;            /* the module is the executable */
    bool is_user;               /* the user's own code, not a library's */
    const char *qualified_name; /* of a Python method, with its class; otherwise "" or NULL */
    const char *cell_source;    /* all of a notebook's cell, or NULL. Not stored. */
};

/* Innermost first. Several stacks may share one array of frames. */
struct stack {
    struct frame *frames;
    size_t count;
    bool truncated;
};
