/* The parsed form of a suppression file, shared by the files that read, apply and write it. */
#pragma once

#include "tool/model/model.h"

#define RULE_ARROW "<-"
#define RULE_FILE " @ "
#define RULE_ANY_CALLERS "..."
#define ANY_KIND KIND_COUNT

struct rule {
    const char *text; /* the line, less its comment */
    size_t line_number;
    bool is_site;              /* else a `leak:` rule, which has one pattern */
    struct text_list patterns; /* innermost first */
    struct text_list files;    /* for each pattern, one that its file's name must match; or "" */
    bool takes_any_callers;
    struct text_list holders; /* patterns, one of which each known holder must match; may be none */
    enum kind kind;
    bool has_budget;
    struct amount budget; /* the most that it accepts; UINT64_MAX for any amount */
    /* Hints, which only choose among call sites that all match. */
    uint64_t size;
    uint64_t *lines;
    size_t line_count;
};

struct suppressions {
    struct report *memory; /* an empty report, for its arena */
    const char *path;
    struct rule *rules;
    size_t rule_count;
    struct text_list problems;
};
