#include "tool/watch/run_start.h"

#include "tool/base/clock.h"
#include "tool/probe/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_ANCESTORS = 64 };

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum { STATE = 3, PARENT, GROUP, SESSION, TERMINAL, FOREGROUND_GROUP, START_TICKS = 22 };

struct process_status {
    long long fields[START_TICKS + 1];
};

static bool read_status(long long pid, struct process_status *status) {
    char path[48];
    char text[1024];
    snprintf(path, sizeof path, "/proc/%lld/stat", pid);
    host_read_file(path, text, sizeof text);
    char *at = strrchr(text, ')'); /* the name before it may hold anything */
    if (!at || strlen(at) < sizeof ") S")
        return false;
    at += sizeof ") S";
    for (int field = PARENT; field <= START_TICKS; field++)
        status->fields[field] = strtoll(at, &at, 10);
    return status->fields[START_TICKS] > 0;
}

static bool was_started_with(long long pid, const char *variable) {
    char path[48];
    snprintf(path, sizeof path, "/proc/%lld/environ", pid);
    const char *value = getenv(variable);
    FILE *file = value ? fopen(path, "re") : NULL;
    if (!file)
        return false;
    char *entry = NULL;
    size_t capacity = 0;
    size_t length = strlen(variable);
    bool found = false;
    while (!found && getdelim(&entry, &capacity, '\0', file) > 0)
        found = strncmp(entry, variable, length) == 0 && entry[length] == '=' &&
                strcmp(entry + length + 1, value) == 0;
    free(entry);
    fclose(file);
    return found;
}

/* An interactive shell gives each command a group of its own, and the terminal. */
static bool was_typed(const struct process_status *child, const struct process_status *parent) {
    return child->fields[SESSION] == parent->fields[SESSION] &&
           child->fields[GROUP] != parent->fields[GROUP] &&
           child->fields[GROUP] == child->fields[FOREGROUND_GROUP];
}

int64_t run_start_ns(const struct program *program, const char *variable) {
    struct process_status root;
    if (!program->has_proc || !read_status(program->first.pid, &root))
        return (int64_t)program->first.started_ns;
    struct process_status parent;
    for (int i = 0; i < MAX_ANCESTORS && read_status(root.fields[PARENT], &parent) &&
                    !was_typed(&root, &parent) && was_started_with(root.fields[PARENT], variable);
         i++)
        root = parent;
    int64_t since_boot = (root.fields[START_TICKS] + 1) * (SECOND / sysconf(_SC_CLK_TCK));
    return clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME) + since_boot;
}
