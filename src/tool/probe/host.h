/* What the kernel says of a process and of the machine. A figure that it does not give is unknown.
 */
#pragma once

#include "tool/model/model.h"

struct host_limits {
    int64_t container_limit, container_used, host_total, host_available;
};

/* Whether /proc is there, and numbers processes as this process's own namespace does. */
bool host_has_own_proc(void);

/* Reads the start of a small file, and ends it with a NUL. Returns whether there was any. */
bool host_read_file(const char *path, char *text, size_t capacity);

/* A pidfd, and a copy of one of a process's descriptors. Each is -1 on an older kernel, and the
 * copy also where ptrace is restricted. */
int host_open_process(int pid);
int host_copy_descriptor(int pid, int number);

/* Fills in the resident size and its parts. */
void host_measure_memory(int pid, int64_t bytes[GAUGE_COUNT]);

/* The container's figures are those of the control group, v1 or v2, that has least room left. */
struct host_limits host_measure_limits(void);
