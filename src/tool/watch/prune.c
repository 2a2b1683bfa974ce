#include "tool/watch/prune.h"

#include "tool/base/memory.h"
#include "tool/load/area.h"
#include "tool/load/reader.h"
#include "tool/watch/run_start.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

struct stale_ledger {
    char *name;
    char *series; /* what the runs that replace this one have in common */
    uint64_t start_ns, end_ns;
};

/* The rank and the command. Where its last word is relative, as ./app is, also the directory. */
static char *series_of_run(int descriptor, const struct ledger_header *header) {
    char *series = NULL;
    FILE *out = memory_stream(&series, NULL);
    struct text command = ledger_read_bytes(descriptor, header->command);
    const char *last = "";
    fprintf(out, "%d", header->rank);
    for (size_t at = 0; at < command.size; at += strlen(last) + 1)
        fprintf(out, "\n%s", last = command.bytes + at);
    char *directory = ledger_read_string(descriptor, *last == '/' ? 0 : header->directory);
    fprintf(out, "\n%s", directory);
    fclose(out);
    free(directory);
    free(command.bytes);
    return series;
}

static void describe_run(int descriptor, const struct ledger_header *header,
                         struct stale_ledger *ledger) {
    uint64_t sampled_ns = area_latest_ns((const void *)header->reporter_area);
    ledger->series = series_of_run(descriptor, header);
    ledger->start_ns = header->started_ns;
    ledger->end_ns = header->started_ns +
                     (sampled_ns > header->last_event_ns ? sampled_ns : header->last_event_ns);
}

static bool examine(int descriptor, struct stale_ledger *ledger) {
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid() ||
        flock(descriptor, LOCK_SH | LOCK_NB) != 0)
        return false;
    struct ledger_header header;
    if (ledger_read_header(descriptor, &header))
        return false;
    describe_run(descriptor, &header, ledger);
    return !ledger_is_live(descriptor, &header);
}

static size_t list_stale(DIR *folder, struct stale_ledger **ledgers) {
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (fnmatch("*-[0-9]*-[0-9]*" LEDGER_SUFFIX, entry->d_name, 0) != 0)
            continue;
        int descriptor = openat(dirfd(folder), entry->d_name,
                                O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (descriptor < 0)
            continue;
        struct stale_ledger ledger = {0};
        if (examine(descriptor, &ledger)) {
            ledger.name = memory_copy(entry->d_name);
            *ledgers = memory_grow(*ledgers, count, sizeof ledger);
            (*ledgers)[count++] = ledger;
        } else {
            free(ledger.series);
        }
        close(descriptor);
    }
    return count;
}

static int newest_first_by_series(const void *left, const void *right) {
    const struct stale_ledger *a = left;
    const struct stale_ledger *b = right;
    int order = strcmp(a->series, b->series);
    return order ? order : (a->start_ns < b->start_ns) - (a->start_ns > b->start_ns);
}

static void remove_old_runs(DIR *folder, struct stale_ledger *ledgers, size_t count) {
    qsort(ledgers, count, sizeof *ledgers, newest_first_by_series);
    int runs = 0;
    uint64_t run_start_ns = 0;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || strcmp(ledgers[i].series, ledgers[i - 1].series) != 0)
            runs = 0;
        else if (ledgers[i].end_ns > run_start_ns)
            continue;
        if (runs == PRUNE_KEPT_RUNS) {
            unlinkat(dirfd(folder), ledgers[i].name, 0);
        } else {
            runs++;
            run_start_ns = ledgers[i].start_ns;
        }
    }
}

void prune_ledgers(const char *folder_path) {
    DIR *folder = opendir(folder_path);
    if (!folder)
        return;
    struct stale_ledger *ledgers = NULL;
    size_t count = list_stale(folder, &ledgers);
    if (count)
        remove_old_runs(folder, ledgers, count);
    for (size_t i = 0; i < count; i++) {
        free(ledgers[i].name);
        free(ledgers[i].series);
    }
    free(ledgers);
    closedir(folder);
}
