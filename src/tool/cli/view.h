/* What `report`, `snapshot` and `diff` share: the flags that say how a report is to be shown. */
#pragma once

#include "tool/check/suppressions.h"
#include "tool/cli/command.h"
#include "tool/render/render.h"

extern const struct flag view_flags[];

struct view {
    const char *path;                                       /* NULL for standard output */
    void (*render)(FILE *out, const struct report *report); /* NULL for text */
    struct text_style style;
    struct suppressions *suppressions; /* or NULL */
    bool use_debuginfod;
    FILE *out;
};

/* Reads the flags. Unless it complains and returns false, end with view_close. */
bool view_prepare(struct view *view, const struct invocation *invocation);

/* Opens `out`. Call it last, so that a bad input leaves an earlier file as it was. */
bool view_open(struct view *view);

/* Opens `out`, and renders a report there. */
void view_show(struct view *view, const struct report *report);

/* Returns the exit status: 0 if something was written, and all of it. */
int view_close(struct view *view);
