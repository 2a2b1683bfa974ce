#include "tool/probe/host.h"

#include "tool/base/memory.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FILE_BYTES = 16 * 1024 };

/* The same on every architecture, and newer than the oldest headers that we build with. */
enum { PIDFD_OPEN_CALL = 434, PIDFD_GETFD_CALL = 438 };

/* Version 1 says "no limit" with a number near the largest. */
#define NO_LIMIT_BYTES (INT64_C(1) << 60)

struct cgroup_version {
    const char *mount, *limit, *usage;
    const char *page_cache[2]; /* the kernel takes all of it back before it kills */
};

static const struct cgroup_version cgroup_v1 = {"/sys/fs/cgroup/memory",
                                                "memory.limit_in_bytes",
                                                "memory.usage_in_bytes",
                                                {"\ntotal_inactive_file ", "\ntotal_active_file "}};
static const struct cgroup_version cgroup_v2 = {
    "/sys/fs/cgroup", "memory.max", "memory.current", {"\ninactive_file ", "\nactive_file "}};

bool host_has_own_proc(void) {
    char link[16] = "";
    return readlink("/proc/self", link, sizeof link - 1) > 0 && strtol(link, NULL, 10) == getpid();
}

bool host_read_file(const char *path, char *text, size_t capacity) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = descriptor < 0 ? 0 : read(descriptor, text, capacity - 1);
    if (descriptor >= 0)
        close(descriptor);
    text[size > 0 ? size : 0] = '\0';
    return size > 0;
}

int host_open_process(int pid) {
    return (int)syscall(PIDFD_OPEN_CALL, pid, 0);
}

int host_copy_descriptor(int pid, int number) {
    int process = host_open_process(pid);
    if (process < 0)
        return -1;
    int descriptor = (int)syscall(PIDFD_GETFD_CALL, process, number, 0);
    close(process);
    return descriptor;
}

static int64_t figure_after(const char *text, const char *label, int64_t unit) {
    const char *at = strstr(text, label);
    if (!at)
        return UNKNOWN_BYTES;
    at += strlen(label);
    char *end = NULL;
    int64_t figure = strtoll(at, &end, 10);
    return end > at && figure >= 0 && figure <= INT64_MAX / unit ? figure * unit : UNKNOWN_BYTES;
}

void host_measure_memory(int pid, int64_t bytes[GAUGE_COUNT]) {
    char path[32];
    char status[FILE_BYTES];
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    host_read_file(path, status, sizeof status);
    bytes[GAUGE_RESIDENT] = figure_after(status, "\nVmRSS:", 1024);
    bytes[GAUGE_HEAP] = figure_after(status, "\nRssAnon:", 1024);
    bytes[GAUGE_LIBRARIES] = figure_after(status, "\nRssFile:", 1024);
    bytes[GAUGE_SHARED] = figure_after(status, "\nRssShmem:", 1024);
}

static int64_t cgroup_figure(const struct cgroup_version *version, const char *group,
                             const char *file, const char *label) {
    char text[FILE_BYTES];
    char *path = memory_format("%s%s/%s", version->mount, group, file);
    host_read_file(path, text, sizeof text);
    free(path);
    return figure_after(text, label, 1);
}

static void consider_group(const struct cgroup_version *version, const char *group,
                           struct host_limits *limits) {
    int64_t limit = cgroup_figure(version, group, version->limit, "");
    if (limit <= 0 || limit >= NO_LIMIT_BYTES)
        return;
    int64_t used = cgroup_figure(version, group, version->usage, "");
    for (size_t i = 0; i < sizeof version->page_cache / sizeof *version->page_cache; i++) {
        int64_t reclaimable = cgroup_figure(version, group, "memory.stat", version->page_cache[i]);
        if (reclaimable > 0 && reclaimable <= used)
            used -= reclaimable;
    }
    if (limits->container_limit == UNKNOWN_BYTES ||
        limit - used < limits->container_limit - limits->container_used) {
        limits->container_limit = limit;
        limits->container_used = used;
    }
}

/* Any ancestor's limit binds too. A container often sees its own group mounted as the root while
 * /proc gives the host's path, and going upwards finds that as well. */
static void consider_ancestors(const struct cgroup_version *version, char *group,
                               struct host_limits *limits) {
    for (char *slash; (slash = strrchr(group, '/')); *slash = '\0')
        if (slash[1])
            consider_group(version, group, limits);
    consider_group(version, "", limits);
}

struct host_limits host_measure_limits(void) {
    char text[FILE_BYTES];
    host_read_file("/proc/meminfo", text, sizeof text);
    struct host_limits limits = {.container_limit = UNKNOWN_BYTES,
                                 .container_used = UNKNOWN_BYTES,
                                 .host_total = figure_after(text, "MemTotal:", 1024),
                                 .host_available = figure_after(text, "MemAvailable:", 1024)};
    /* Each line is NUMBER:CONTROLLERS:GROUP. The reporter is in the program's groups. */
    host_read_file("/proc/self/cgroup", text, sizeof text);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && (!*controllers || strstr(controllers, "memory")))
            consider_ancestors(*controllers ? &cgroup_v1 : &cgroup_v2, line, &limits);
    }
    return limits;
}
