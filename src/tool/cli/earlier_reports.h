/* The files that a run's reports would replace. If the run writes none, what an earlier run left
 * there would be taken for its result. */
#pragma once

#include "shared/options.h"

#include <sys/stat.h>

struct earlier_reports {
    struct earlier_report {
        char *path;
        struct stat status;
    } * items;
    size_t count;
};

/* For before the program starts. */
struct earlier_reports earlier_reports_find(const struct options *options);

/* For after it: removes those that are as they were, and that no running reporter has claimed. */
void earlier_reports_remove(struct earlier_reports *reports);
