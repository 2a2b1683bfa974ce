#include "tool/probe/process.h"

#include "tool/base/memory.h"
#include "tool/probe/host.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_GENERATIONS = 256 };

struct process_state {
    char letter; /* 0 when unknown */
    pid_t parent;
};

bool process_parse_id(const char *text, pid_t *pid) {
    char *end = NULL;
    long number = strtol(text, &end, 10);
    *pid = (pid_t)number;
    return isdigit((unsigned char)*text) && !*end && number > 0 && number <= INT_MAX;
}

static struct process_state state_of(pid_t pid) {
    char path[32];
    char text[256];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    const char *name_end = host_read_file(path, text, sizeof text) ? strrchr(text, ')') : NULL;
    if (!name_end || strlen(name_end) < sizeof ") S")
        return (struct process_state){0};
    return (struct process_state){name_end[2], (pid_t)strtol(name_end + 3, NULL, 10)};
}

bool process_is_running(pid_t pid) {
    return pid > 0 && (kill(pid, 0) == 0 || errno == EPERM) && state_of(pid).letter != 'Z';
}

bool process_is_stopped(pid_t pid) {
    return state_of(pid).letter == 'T';
}

bool process_descends_from(pid_t pid, pid_t ancestor) {
    for (int i = 0; i < MOST_GENERATIONS && pid > 0; i++)
        if ((pid = state_of(pid).parent) == ancestor)
            return true;
    return false;
}

/* The first record of /proc/PID/FILE that has `text` at its start, or anywhere; to be freed. */
static char *find_record(pid_t pid, const char *file, int separator, const char *text,
                         bool at_start) {
    char *path = memory_format("/proc/%d/%s", pid, file);
    FILE *records = fopen(path, "re");
    free(path);
    if (!records)
        return NULL;
    char *record = NULL;
    size_t capacity = 0;
    bool found = false;
    while (!found && getdelim(&record, &capacity, separator, records) > 0) {
        const char *match = strstr(record, text);
        found = at_start ? match == record : match != NULL;
    }
    fclose(records);
    if (found)
        return record;
    free(record);
    return NULL;
}

char *process_variable(pid_t pid, const char *name) {
    char *start = memory_format("%s=", name);
    char *entry = find_record(pid, "environ", '\0', start, true);
    char *value = entry && entry[strlen(start)] ? memory_copy(entry + strlen(start)) : NULL;
    free(entry);
    free(start);
    return value;
}

bool process_has_mapped(pid_t pid, const char *name) {
    char *line = find_record(pid, "maps", '\n', name, false);
    bool found = line != NULL;
    free(line);
    return found;
}

bool process_expects_signal(pid_t pid, int number) {
    static const char *const labels[] = {"SigCgt:", "SigIgn:", "SigBlk:"};
    bool expects = false;
    for (size_t i = 0; i < sizeof labels / sizeof *labels; i++) {
        char *line = find_record(pid, "status", '\n', labels[i], true);
        expects |= !line || strtoull(line + strlen(labels[i]), NULL, 16) >> (number - 1) & 1;
        free(line);
    }
    return expects;
}
