/* Loads reports from what the user names: JSON reports, ledgers, and folders of them. */
#pragma once

#include "tool/check/suppressions.h"

/* Start it zeroed, but for the fields before `paths`. */
struct inputs {
    /* These take the place of the ones that a JSON report was made with, unless they are NULL. */
    const struct suppressions *suppressions;
    bool use_debuginfod;
    const char *mine, *sysroot; /* or NULL */

    char **paths;
    size_t count;
    bool had_trouble; /* something could not be read, and the user has been told */
    struct symbols *symbols;
};

/* Adds a file, or the .json and .ledger files of a folder in the order of their names. */
void inputs_add(struct inputs *inputs, const char *path);

/* After all are added: leaves out what an earlier run left beside a later run's report. */
void inputs_drop_earlier_runs(struct inputs *inputs);

/* Returns a report for report_free; or complains, and returns NULL. */
struct report *inputs_load(struct inputs *inputs, size_t index);

/* Merges all that can be read: one bad file does not withhold the other ranks. NULL if none can. */
struct merge *inputs_merge(struct inputs *inputs);

void inputs_free(struct inputs *inputs);

/* Loads the file that a flag or a variable names, if any. Returns false, having complained, if it
 * is broken; `*suppressions` is then NULL. */
bool load_sound_suppressions(const char *path, struct suppressions **suppressions);

/* Undoes suppressions_apply. */
void forget_suppressions(struct report *report);
