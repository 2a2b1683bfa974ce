/* What `report`, `snapshot` and `diff` share: the flags that say how a report is to be shown. */
#pragma once

#include "tool/check/suppressions.h"
#include "tool/cli/command.h"
#include "tool/cli/inputs.h"
#include "tool/render/render.h"

#define FORMAT_NAMES "text, json, html, folded, metrics, sarif, junit or github"

/* clang-format off */
#define VIEW_FLAGS                                                                                 \
    {.name = "format", .letter = 'f', .argument = "FORMAT", .help = FORMAT_NAMES},                 \
    {.name = "output", .letter = 'o', .argument = "FILE",                                          \
     .help = "write here; .json, .html, .folded, .prom, .sarif or .xml sets the format"},          \
    {.name = "verbose", .letter = 'v', .help = "show every site and every frame"},                 \
    {.name = "suppressions", .argument = "FILE", .help = "apply these in place of the run's own"}, \
    {.name = "mine", .argument = "PATTERN", .help = "a package or library that is your own code"}, \
    {.name = "debuginfod", .help = "fetch missing debug info from DEBUGINFOD_URLS"}
/* clang-format on */

#define PEAK_FLAG \
    { .name = "peak", .help = "say what the peak was made of" }

/* For the commands that read stored ledgers. */
#define SYSROOT_FLAG \
    { .name = "sysroot", .argument = "DIR", .help = "the root of a dead container's files" }

struct view {
    const char *path;                                       /* NULL for standard output */
    void (*render)(FILE *out, const struct report *report); /* NULL for text */
    struct text_style style;
    struct suppressions *suppressions; /* or NULL */
    bool use_debuginfod;
    const char *mine, *sysroot; /* or NULL */
    FILE *out;
};

/* Reads the flags. Unless it complains and returns false, end with view_close. */
bool view_prepare(struct view *view, const struct invocation *invocation);

/* No inputs yet, to be read as the flags say. */
struct inputs view_inputs(const struct view *view);

/* Opens `out`. Call it last, so that a bad input leaves an earlier file as it was. */
bool view_open(struct view *view);

/* Opens `out`, and renders a report there. */
void view_show(struct view *view, const struct report *report);

/* Returns the exit status: 0 if something was written, and all of it. */
int view_close(struct view *view);
