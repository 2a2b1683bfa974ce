#include "tool/cli/earlier_reports.h"

#include "tool/base/clock.h"
#include "tool/base/memory.h"
#include "tool/watch/descriptors.h"
#include "tool/watch/path_pattern.h"
#include "tool/watch/report_file.h"

#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

/* Takes over `path`. */
static void add(struct earlier_reports *reports, char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        descriptor_is_file(STDOUT_FILENO, path) || descriptor_is_file(STDERR_FILENO, path)) {
        free(path);
        return;
    }
    reports->items = memory_resize(reports->items, (reports->count + 1) * sizeof *reports->items);
    reports->items[reports->count++] = (struct earlier_report){path, status};
}

struct earlier_reports earlier_reports_find(const struct options *options) {
    struct earlier_reports reports = {0};
    struct utsname host;
    struct path_values values = {.host = host.nodename};
    int rank_count = 0;
    uname(&host);
    options_rank(environ, &values.rank, &rank_count);
    for (int format = 0; format < OUTPUT_COUNT; format++) {
        const char *pattern = options->outputs[format];
        if (!pattern || option_descriptor(pattern) >= 0)
            continue;
        values.number = 1;
        char *first = path_expand(pattern, &values, NULL);
        values.number = 2;
        char *second = path_expand(pattern, &values, NULL);
        char **later = path_series(first, second);
        add(&reports, first);
        for (char **path = later; *path; path++)
            add(&reports, *path);
        free(later);
        free(second);
    }
    return reports;
}

void earlier_reports_remove(struct earlier_reports *reports) {
    for (const struct earlier_report *report = reports->items;
         report < reports->items + reports->count; report++) {
        struct output_memory memory = {
            .written = {report->status.st_ino, ns_of(report->status.st_mtim)}};
        struct report_file file = {.memory = &memory, .claim = -1};
        report_file_claim(&file, report->path);
        report_file_remove_own(&file, report->path);
        report_file_release(&file);
        free(report->path);
    }
    free(reports->items);
}
