/* Sends each report where the options say. An output that cannot be written gets one line on
 * standard error, and then the text report goes there, so that no report is lost. Where the
 * program has given its standard error up, a new file takes its place. */
#pragma once

#include "shared/options.h"
#include "tool/watch/program.h"

struct delivery {
    bool is_last;   /* it is worth waiting for a slow reader */
    bool is_silent; /* a quiet run with nothing wrong: files are written, but no text is shown */
    /* Nobody asked for this one. If the run is quiet, or its reports are for files, a stream gets
     * bulletins in place of the text. */
    bool is_routine;
};

/* Checks and claims the paths. `program` and `options` must outlast the result. */
struct outputs *outputs_open(struct program *program, const struct options *options);

/* Returns whether the report went anywhere at all. */
bool outputs_write(struct outputs *outputs, const struct report *report, struct delivery delivery);

/* The file that has taken the place of standard error, or "". */
const char *outputs_stderr_path(const struct outputs *outputs);

/* Leaves the names free for the next run. */
void outputs_close(struct outputs *outputs);
