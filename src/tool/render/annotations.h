/* A report as a list of problems, each with its place: for CI systems, and for a service's log. */
#pragma once

#include "tool/judge/entries.h"

/* The quoted names are public. The last column says whether the default gate fails on it. */
#define PROBLEMS(X)                                                              \
    X(LEAK, "leak", "GPU leak", true)                                            \
    X(GROWING, "growing", "Growing use of the GPU", false)                       \
    X(FINDING, "finding", "A failed or wasteful GPU call", false)                \
    X(UNTRACKED, "untracked-growth", "Growth outside tracked GPU memory", false) \
    X(INCOMPLETE, "incomplete", "The check for GPU leaks is incomplete", true)

#define AS_PROBLEM(constant, ...) PROBLEM_##constant,
enum problem { PROBLEMS(AS_PROBLEM) PROBLEM_COUNT };

struct problem_traits {
    const char *name, *title;
    bool is_error;
};
extern const struct problem_traits problem_traits[PROBLEM_COUNT];

struct annotation {
    enum problem problem;
    const char *message, *advice; /* raw bytes; the advice may be "" */
    const struct entry *entry;    /* of a leak or of growth; otherwise NULL */
    const struct stack *stack;    /* or NULL */
    const struct frame *frame;    /* the line to show, or NULL */
    /* Of that frame's file, from the top of the checkout if it is there; or "" without a line. */
    const char *path;
};

struct annotations {
    struct report *arena; /* for report_free */
    struct annotation *items;
    size_t count;
};

/* Worst first. The checkout is the folder around the current one that has a .git, or else the
 * current one. */
struct annotations annotations_of(const struct report *report);

/* The message and the advice. */
const char *annotation_text(struct report *arena, const struct annotation *annotation);

/* Text as terminal_print gives it, and so UTF-8 without control characters. */
const char *printable(struct report *arena, const char *text);
