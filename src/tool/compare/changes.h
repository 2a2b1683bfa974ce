/* What has changed at each site since the previous report. */
#pragma once

#include "tool/model/model.h"

/* Start it zeroed. */
struct changes {
    bool has_previous;
    double time;
    struct site_amount *sites; /* in order of identity */
    size_t count;
};

/* Fills in the changes of an analysed report, and remembers it for the next. A report of what was
 * made since a mark does not compare with the others, and is left alone. */
void changes_apply(struct changes *changes, struct report *report);
