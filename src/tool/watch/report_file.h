/* A regular file that holds a report. It is replaced atomically, and never when it is another
 * process's: then this process takes a variant of the name, such as leaks.4242.json.
 *
 * A name is another's when a running reporter has claimed it, or when the file was written since
 * this run began, and not by us. The second rule also holds between hosts. */
#pragma once

#include "tool/base/stream.h"
#include "tool/load/area.h"

struct report_file {
    struct output_memory *memory;
    int pid;
    int64_t run_start_ns;
    int64_t program_start_ns; /* may be the earlier, since the run's is rounded up to a tick */
    int claim;                /* a descriptor of the folder, which holds the lock; or -1 */
};

/* Claims the name if it is free, so that the process that came first keeps it, whichever ends
 * first. For a series of numbered files, `name` is that of the first. */
void report_file_claim(struct report_file *file, const char *name);
void report_file_release(struct report_file *file);

/* Returns 0, or the errno with which a write to `path` would fail. */
int report_file_check(const char *path);

/* Writes to `path`, or to a variant of it. Returns 0 or an errno. */
int report_file_write(struct report_file *file, const char *path, struct text text);

/* The variant of `path` that is in use, to be freed. */
char *report_file_name(const struct report_file *file, const char *path);

/* These act only under a claim. An earlier run's report is emptied, so that its owner and mode pass
 * on to ours, or removed; the second returns whether there was one. The third removes the file that
 * `memory` describes. */
void report_file_empty_earlier(struct report_file *file, const char *path);
bool report_file_remove_earlier(struct report_file *file, const char *path);
void report_file_remove_own(struct report_file *file, const char *path);

/* Removes a file of a series, or its variant, if it was written while the program ran. */
void report_file_remove_older(const struct report_file *file, const char *path);
