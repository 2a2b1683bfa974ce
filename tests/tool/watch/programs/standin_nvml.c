/* A stand-in for libnvidia-ml.so.1, with the two devices of the stand-in CUDA driver.
 *
 * The first device's processes are the "PID BYTES" lines of the file STANDIN_NVML_PROCESSES, which
 * is read at each call. STANDIN_NVML_FAULT is "init-fails", "init-hangs" or "query-hangs". Starting
 * it makes the file STANDIN_NVML_STARTED. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SUCCESS = 0, NOT_FOUND = 6, DRIVER_NOT_LOADED = 9 };

struct process {
    unsigned pid;
    unsigned long long bytes;
#ifndef OLD_DRIVER
    unsigned gpu_instance, compute_instance;
#endif
};

static const char *uuids[] = {"GPU-01010101-0101-0101-0101-010101010101",
                              "GPU-02020202-0202-0202-0202-020202020202"};

static int has_fault(const char *name) {
    const char *fault = getenv("STANDIN_NVML_FAULT");
    return fault && strcmp(fault, name) == 0;
}

int nvmlInit_v2(void) {
    const char *started = getenv("STANDIN_NVML_STARTED");
    if (started)
        close(creat(started, 0600));
    while (has_fault("init-hangs"))
        pause();
    return has_fault("init-fails") ? DRIVER_NOT_LOADED : SUCCESS;
}

int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = 2;
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const char ***device) {
    *device = &uuids[index];
    return SUCCESS;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, const char ***device) {
    for (unsigned i = 0; i < 2; i++)
        if (strcmp(uuid, uuids[i]) == 0)
            return nvmlDeviceGetHandleByIndex_v2(i, device);
    return NOT_FOUND;
}

int nvmlDeviceGetMemoryInfo(const char **device, unsigned long long memory[3]) {
    memory[0] = 16ULL << 30;
    memory[1] = (device == uuids ? 5ULL : 7ULL) << 30;
    memory[2] = memory[0] - memory[1];
    return SUCCESS;
}

#ifdef OLD_DRIVER
#define LIST_PROCESSES nvmlDeviceGetComputeRunningProcesses
#else
#define LIST_PROCESSES nvmlDeviceGetComputeRunningProcesses_v3
#endif

int LIST_PROCESSES(const char **device, unsigned *count, struct process *processes) {
    while (has_fault("query-hangs"))
        pause();
    const char *path = getenv("STANDIN_NVML_PROCESSES");
    FILE *file = path && device == uuids ? fopen(path, "r") : NULL;
    unsigned capacity = *count;
    char line[64];
    for (*count = 0; file && *count < capacity && fgets(line, sizeof line, file); ++*count) {
        char *rest = NULL;
        processes[*count] = (struct process){.pid = strtoul(line, &rest, 10)};
        processes[*count].bytes = strtoull(rest, NULL, 10);
    }
    if (file)
        fclose(file);
    return SUCCESS;
}
