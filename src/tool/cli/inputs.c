#include "tool/cli/inputs.h"

#include "tool/base/memory.h"
#include "tool/base/stream.h"
#include "tool/compare/merge.h"
#include "tool/judge/classify.h"
#include "tool/judge/judge.h"
#include "tool/load/json_reader.h"
#include "tool/probe/executable.h"
#include "tool/render/explain.h"
#include "tool/watch/ledger_report.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool has_ledger_name(const char *name) {
    return fnmatch("*" LEDGER_SUFFIX, name, 0) == 0;
}

static int is_report(const struct dirent *entry) {
    return entry->d_name[0] != '.' &&
           (has_ledger_name(entry->d_name) || fnmatch("*.json", entry->d_name, FNM_CASEFOLD) == 0);
}

static void add_path(struct inputs *inputs, char *path) {
    inputs->paths = memory_grow(inputs->paths, inputs->count, sizeof *inputs->paths);
    inputs->paths[inputs->count++] = path;
}

/* For leaks.4242.json or leaks.4242-2.json, "leaks.json" and the pid; otherwise NULL. */
static char *name_asked_for(const char *path, int *pid) {
    const char *name = basename(path);
    const char *extension = strrchr(name, '.');
    const char *dot = extension ? memrchr(name, '.', (size_t)(extension - name)) : NULL;
    if (!dot || dot + 1 + strspn(dot + 1, "0123456789-") != extension)
        return NULL;
    *pid = (int)strtol(dot + 1, NULL, 10);
    return memory_format("%.*s%s", (int)(dot - path), path, extension);
}

/* 0 for a file that cannot be read, or that is not that process's report. */
static double time_of_report(const char *path, int pid, bool wants_end) {
    struct read_error error;
    struct report *report = json_read_report(path, &error);
    double time = 0;
    if (report && (!pid || report->process.pid == pid))
        time = report->process.start_time + (wants_end ? report->time : 0);
    report_free(report);
    return time;
}

/* The first process of a run gets the name that was asked for, and the others a variant with their
 * pid. So a variant that was written before that process began is an earlier run's. */
void inputs_drop_earlier_runs(struct inputs *inputs) {
    double *starts = memory_alloc(inputs->count + 1, sizeof *starts);
    bool *is_stale = memory_alloc(inputs->count + 1, sizeof *is_stale);
    for (size_t i = 0; i < inputs->count; i++) {
        int pid = 0;
        char *first = name_asked_for(inputs->paths[i], &pid);
        for (size_t j = 0; first && pid > 0 && j < inputs->count; j++) {
            if (strcmp(inputs->paths[j], first) != 0)
                continue;
            starts[j] = starts[j] ? starts[j] : time_of_report(first, 0, false);
            double end = time_of_report(inputs->paths[i], pid, true);
            is_stale[i] = end > 0 && end < starts[j];
        }
        free(first);
    }
    size_t kept = 0;
    for (size_t i = 0; i < inputs->count; i++) {
        if (is_stale[i]) {
            complain("%s is left out: it is from an earlier run", inputs->paths[i]);
            free(inputs->paths[i]);
        } else {
            inputs->paths[kept++] = inputs->paths[i];
        }
    }
    inputs->count = kept;
    free(is_stale);
    free(starts);
}

void inputs_add(struct inputs *inputs, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode)) {
        add_path(inputs, memory_copy(path));
        return;
    }
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_report, versionsort);
    if (count <= 0) {
        complain("%s: %s", path,
                 count ? strerror(errno) : "the folder holds no .json or " LEDGER_SUFFIX " file");
        inputs->had_trouble = true;
    }
    const char *slash = path[strlen(path) - 1] == '/' ? "" : "/";
    for (int i = 0; i < count; i++) {
        add_path(inputs, memory_format("%s%s%s", path, slash, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
}

/* Returns -1 for anything else. A pipe is not opened: its first bytes could not be put back. */
static int open_if_ledger(const char *path) {
    struct stat status;
    char magic[sizeof LEDGER_MAGIC] = "";
    int descriptor =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (descriptor < 0 || has_ledger_name(path) ||
        (pread(descriptor, magic, sizeof magic, 0) == sizeof magic &&
         memcmp(magic, LEDGER_MAGIC, sizeof magic) == 0))
        return descriptor;
    close(descriptor);
    return -1;
}

static struct report *load_ledger(struct inputs *inputs, const char *path, int descriptor) {
    if (!inputs->symbols)
        inputs->symbols = symbols_new(0, inputs->use_debuginfod);
    symbols_set_sysroot(inputs->symbols, inputs->sysroot);
    const char *error = NULL;
    struct report *report =
        ledger_report(descriptor, inputs->symbols, (struct read_options){.mine = inputs->mine},
                      inputs->suppressions, &error);
    if (!report)
        complain("%s: %s", path, error);
    close(descriptor);
    return report;
}

void forget_suppressions(struct report *report) {
    for (size_t i = 0; i < report->site_count; i++)
        report->sites[i].judged.suppressed = false;
    for (size_t i = 0; i < report->site_count; i++)
        report->sites[i].judged.over_baseline = (struct amount){0};
    for (size_t i = 0; i < report->finding_count; i++)
        report->findings[i].judged.suppressed = false;
    report->judged.unused_suppressions = (struct text_list){0};
    classify(report);
}

static struct report *load_json(const struct inputs *inputs, const char *path) {
    struct read_error error;
    struct report *report = json_read_report(path, &error);
    if (!report) {
        struct executable executable;
        complain("%s", error.message);
        if (strchr(path, '/') && executable_inspect(path, &executable) == 0 && executable.is_elf)
            complain("it is a program; make its report with `gpuleak run --json leaks.json -- %s`",
                     path);
        return NULL;
    }
    classify(report);
    if (inputs->suppressions) {
        forget_suppressions(report);
        suppressions_apply(inputs->suppressions, report);
    }
    if (inputs->mine)
        judge_as_mine(report, inputs->mine);
    if (!report->judged.peak.part_count && !report->job.process_count)
        judge_accounts(report);
    explain_notices(report);
    if (inputs->suppressions || inputs->mine || !report->judged.diagnosis.count)
        explain_diagnosis(report);
    return report;
}

struct report *inputs_load(struct inputs *inputs, size_t index) {
    const char *path = inputs->paths[index];
    int ledger = open_if_ledger(path);
    struct report *report =
        ledger < 0 ? load_json(inputs, path) : load_ledger(inputs, path, ledger);
    inputs->had_trouble |= !report;
    return report;
}

struct merge *inputs_merge(struct inputs *inputs) {
    struct merge *merge = NULL;
    for (size_t i = 0; i < inputs->count; i++) {
        struct report *report = inputs_load(inputs, i);
        if (!report)
            continue;
        merge = merge ? merge : merge_new();
        merge_add(merge, report);
        report_free(report);
    }
    return merge;
}

void inputs_free(struct inputs *inputs) {
    for (size_t i = 0; i < inputs->count; i++)
        free(inputs->paths[i]);
    free(inputs->paths);
    if (inputs->symbols)
        symbols_free(inputs->symbols);
}

bool load_sound_suppressions(const char *path, struct suppressions **suppressions) {
    *suppressions = suppressions_load(path && *path ? path : NULL);
    struct text_list problems = suppressions_problems(*suppressions);
    for (size_t i = 0; i < problems.count; i++)
        complain("%s", problems.items[i]);
    if (!problems.count)
        return true;
    suppressions_free(*suppressions);
    *suppressions = NULL;
    return false;
}
