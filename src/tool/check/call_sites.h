/* A call site is what one `site` rule covers: a kind, and a chain of calls in the user's own code.
 * Sites that differ only inside libraries share one, so a rule outlives a library's update. */
#pragma once

#include "tool/model/model.h"

struct call_site {
    enum kind kind;
    /* The user's frames, innermost first; all the frames, where none is the user's. */
    const struct frame **frames;
    uint64_t *lines;    /* of those frames, or without lines their offsets */
    const char **names; /* of their functions, without parameters or template arguments */
    size_t frame_count;
    bool is_singleton;        /* its chain stops at its own line */
    struct text_list holders; /* the lasting parts of their names, where those are known */
    struct site **sites;
    size_t site_count;
    uint64_t size; /* of the largest block made here */
    struct amount leaked;
    bool is_covered;
};

struct call_sites {
    struct call_site *items;
    size_t count;
};

enum chain {
    CHAIN_OWN,
    /* The same, but a singleton is made by whichever caller comes first, so it has none. */
    CHAIN_LASTING,
    /* With the frames of installed Python packages other than the known frameworks, which stored
     * rules may name. A site without any is left out. */
    CHAIN_WITH_PACKAGES,
};

/* The call sites that fail any check of the gate, in an order that is the same from run to run.
 * They live in the report's arena. */
struct call_sites leaking_call_sites(struct report *report, enum chain chain);

/* Adds the holders that `call` lacks. */
void call_site_add_holders(struct report *arena, struct call_site *call, struct text_list holders);

/* Orders call sites by their code, as strcmp orders strings. */
int call_site_compare(const struct call_site *a, const struct call_site *b);
