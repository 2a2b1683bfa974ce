/* Finds a process's ledger by its mappings: it keeps no descriptor, and the ledger's name tells
 * nothing to those outside its pid and mount namespaces. */
#include "tool/probe/ledger_find.h"

#include "shared/ledger.h"

#include "tool/base/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct mapping {
    const char *range, *path;
    uint64_t inode;
};

static bool cut_suffix(char *text, const char *suffix, bool is_kept) {
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);
    if (length < suffix_length || strcmp(text + length - suffix_length, suffix) != 0)
        return false;
    if (!is_kept)
        text[length - suffix_length] = '\0';
    return true;
}

/* A line is: range, permissions, offset, device, inode, path. */
static bool parse_ledger_mapping(char *line, struct mapping *mapping) {
    cut_suffix(line, "\n", false);
    cut_suffix(line, " (deleted)", false);
    if (!cut_suffix(line, LEDGER_SUFFIX, true))
        return false;
    mapping->range = strsep(&line, " ");
    const char *permissions = strsep(&line, " ");
    strsep(&line, " ");
    strsep(&line, " ");
    if (!line || strcmp(permissions, "rw-s") != 0)
        return false;
    mapping->inode = strtoull(line, &line, 10);
    mapping->path = line + strspn(line, " ");
    return true;
}

/* Frees `path`. Looks before it opens, because opening some other file could have effects. */
static int open_if_same(char *path, const struct mapping *mapping) {
    struct stat status;
    int descriptor = -1;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_ino == mapping->inode)
        descriptor = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    free(path);
    return descriptor;
}

/* A memfd, or a deleted file, has no path, but the reporter has it open. */
static int open_through_reporter(const struct mapping *mapping) {
    DIR *processes = opendir("/proc");
    int descriptor = -1;
    for (struct dirent *entry; descriptor < 0 && processes && (entry = readdir(processes));) {
        char *link = memory_format("/proc/%s/fd/%d", entry->d_name, LEDGER_REPORTER_FD);
        char target[PATH_MAX] = "";
        if (readlink(link, target, sizeof target - 1) > 0 &&
            strstr(target, basename(mapping->path)))
            descriptor = open_if_same(link, mapping);
        else
            free(link);
    }
    if (processes)
        closedir(processes);
    return descriptor;
}

static int open_mapping(int pid, const struct mapping *mapping) {
    int descriptor = open_if_same(memory_format("/proc/%d/root%s", pid, mapping->path), mapping);
    if (descriptor < 0)
        descriptor = open_if_same(memory_copy(mapping->path), mapping);
    if (descriptor < 0)
        descriptor =
            open_if_same(memory_format("/proc/%d/map_files/%s", pid, mapping->range), mapping);
    return descriptor < 0 ? open_through_reporter(mapping) : descriptor;
}

static int fail(const char **error, int number, const char *text) {
    *error = text;
    errno = number;
    return -1;
}

int ledger_find(int pid, const char **error) {
    char *path = memory_format("/proc/%d/maps", pid);
    FILE *maps = fopen(path, "re");
    int cause = errno;
    free(path);
    if (!maps && cause == ENOENT)
        return fail(error, ESRCH,
                    access("/proc/self", F_OK) == 0 ? "there is no such process"
                                                    : "/proc is not mounted");
    if (!maps)
        return fail(error, EACCES, "only its own user or root may read it");

    char *line = NULL;
    size_t capacity = 0;
    struct mapping mapping;
    bool is_mapped = false;
    while (!is_mapped && getline(&line, &capacity, maps) > 0)
        is_mapped = parse_ledger_mapping(line, &mapping);
    int descriptor = is_mapped ? open_mapping(pid, &mapping) : -1;
    free(line);
    fclose(maps);
    if (!is_mapped)
        return fail(
            error, ENOENT,
            "it has no ledger: it was not started under gpuleak, or has not used a GPU yet");
    return descriptor >= 0 ? descriptor : fail(error, EACCES, "its ledger cannot be opened");
}
