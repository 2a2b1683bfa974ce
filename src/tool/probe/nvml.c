#include "tool/probe/nvml.h"

#include "tool/model/model.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* The few declarations that are needed, so that the build does not depend on nvml.h. */
enum { NVML_SUCCESS = 0, MAX_PROCESSES = 1024 };
typedef struct nvml_device *nvml_device;
struct nvml_memory {
    unsigned long long total, free, used;
};
struct nvml_process {
    unsigned pid;
    unsigned long long bytes; /* all ones where the driver does not know */
};
typedef int nvml_list_processes(nvml_device device, unsigned *count, void *processes);

/* From the second version of these calls, two more numbers follow each process. */
enum { LATER_PROCESS_BYTES = sizeof(struct nvml_process) + 2 * sizeof(unsigned) };

static const char *const process_list_names[] = {"Compute", "MPSCompute", "Graphics"};
enum { PROCESS_LISTS = sizeof process_list_names / sizeof *process_list_names };

static struct {
    bool works;
    int (*device_count)(unsigned *count);
    int (*device_by_index)(unsigned index, nvml_device *device);
    int (*device_by_uuid)(const char *uuid, nvml_device *device);
    int (*memory)(nvml_device device, struct nvml_memory *memory);
    struct process_list {
        nvml_list_processes *call;
        size_t stride;
    } lists[PROCESS_LISTS];
} nvml;

/* The program's pid as the driver gives it, once that is known. */
static _Atomic unsigned listed_pid;

static struct process_list find_process_list(void *library, const char *name) {
    static const char *const versions[] = {"_v2", "_v3", ""};
    struct process_list list = {0};
    for (size_t i = 0; !list.call && i < sizeof versions / sizeof *versions; i++) {
        char symbol[64];
        snprintf(symbol, sizeof symbol, "nvmlDeviceGet%sRunningProcesses%s", name, versions[i]);
        list.call = dlsym(library, symbol);
        list.stride = *versions[i] ? LATER_PROCESS_BYTES : sizeof(struct nvml_process);
    }
    return list;
}

static void load(void) {
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return;
    int (*initialise)(void) = dlsym(library, "nvmlInit_v2");
    nvml.device_count = dlsym(library, "nvmlDeviceGetCount_v2");
    nvml.device_by_index = dlsym(library, "nvmlDeviceGetHandleByIndex_v2");
    nvml.device_by_uuid = dlsym(library, "nvmlDeviceGetHandleByUUID");
    nvml.memory = dlsym(library, "nvmlDeviceGetMemoryInfo");
    for (size_t i = 0; i < PROCESS_LISTS; i++)
        nvml.lists[i] = find_process_list(library, process_list_names[i]);
    nvml.works =
        initialise && nvml.device_count && nvml.device_by_index && initialise() == NVML_SUCCESS;
}

bool nvml_load(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return nvml.works;
}

static bool is_nvidia(const struct ledger_device *device) {
    static const char *const brands[] = {"NVIDIA", "GeForce", "Tesla", "Quadro", "TITAN", "GRID"};
    for (size_t i = 0; i < sizeof brands / sizeof *brands; i++)
        if (memmem(device->name, strnlen(device->name, sizeof device->name), brands[i],
                   strlen(brands[i])))
            return true;
    return api_traits[device->gpu_api % API_COUNT].is_nvidia_only;
}

static size_t device_count(const struct ledger_header *header) {
    uint32_t count = header->device_count;
    return count <= LEDGER_MAX_DEVICES ? count : 0;
}

bool nvml_is_wanted(const struct ledger_header *header) {
    for (size_t i = 0, count = device_count(header); i < count; i++)
        if (is_nvidia(&header->devices[i]))
            return true;
    return false;
}

static nvml_device device_by_uuid(const char *prefix, const uint8_t uuid[16]) {
    char text[48];
    int length = snprintf(text, sizeof text, "%s", prefix);
    for (int i = 0; i < 16; i++) {
        bool starts_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
        length += snprintf(text + length, 4, "%s%02x", starts_group ? "-" : "", uuid[i]);
    }
    nvml_device device = NULL;
    return nvml.device_by_uuid(text, &device) == NVML_SUCCESS ? device : NULL;
}

static size_t all_devices(nvml_device devices[LEDGER_MAX_DEVICES]) {
    unsigned total = 0;
    size_t count = 0;
    nvml.device_count(&total);
    for (unsigned i = 0; i < total && count < LEDGER_MAX_DEVICES; i++)
        count += nvml.device_by_index(i, &devices[count]) == NVML_SUCCESS;
    return count;
}

static nvml_device find_device(const struct ledger_device *device) {
    static const uint8_t unknown[sizeof device->uuid];
    if (!nvml.device_by_uuid || memcmp(device->uuid, unknown, sizeof unknown) == 0) {
        nvml_device devices[LEDGER_MAX_DEVICES];
        return all_devices(devices) == 1 ? devices[0] : NULL;
    }
    nvml_device found = device_by_uuid("GPU", device->uuid);
    return found ? found : device_by_uuid("MIG", device->uuid);
}

/* Only those that the program uses, if they can be told: each query takes a lock in the driver. */
static size_t devices_to_ask(const struct ledger_header *header,
                             nvml_device devices[LEDGER_MAX_DEVICES]) {
    size_t count = 0;
    for (size_t i = 0, total = device_count(header); i < total; i++) {
        if (!is_nvidia(&header->devices[i]))
            continue;
        nvml_device device = find_device(&header->devices[i]);
        if (!device)
            return all_devices(devices);
        size_t same = 0; /* a device that is used through CUDA and OpenCL is listed twice */
        while (same < count && devices[same] != device)
            same++;
        devices[same] = device;
        count += same == count;
    }
    return count ? count : all_devices(devices);
}

struct census {
    unsigned wanted_pid;
    int64_t bytes; /* of the wanted process */
    unsigned other_pid;
    bool has_many_others;
};

static void count_device(struct census *census, nvml_device device) {
    for (const struct process_list *list = nvml.lists; list < nvml.lists + PROCESS_LISTS; list++) {
        char rows[MAX_PROCESSES * LATER_PROCESS_BYTES] __attribute__((aligned(8)));
        unsigned count = MAX_PROCESSES;
        if (!list->call || list->call(device, &count, rows) != NVML_SUCCESS)
            continue;
        for (size_t i = 0; i < count && i < MAX_PROCESSES; i++) {
            struct nvml_process process;
            memcpy(&process, rows + i * list->stride, sizeof process);
            if (process.pid != census->wanted_pid) {
                census->has_many_others |= census->other_pid && census->other_pid != process.pid;
                census->other_pid = process.pid;
            } else if (process.bytes && process.bytes <= INT64_MAX / LEDGER_MAX_DEVICES) {
                census->bytes = (census->bytes > 0 ? census->bytes : 0) + (int64_t)process.bytes;
                return;
            }
        }
    }
}

static struct census take_census(const struct ledger_header *header, unsigned pid) {
    nvml_device devices[LEDGER_MAX_DEVICES];
    struct census census = {.wanted_pid = pid, .bytes = UNKNOWN_BYTES};
    for (size_t i = 0, count = devices_to_ask(header, devices); i < count; i++)
        count_device(&census, devices[i]);
    return census;
}

static bool is_in_pid_namespace(void) {
    const ino_t first_namespace = 0xeffffffc; /* the kernel's PROC_PID_INIT_INO */
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino != first_namespace;
}

int64_t nvml_process_bytes(const struct ledger_header *header, int pid, bool has_context) {
    if (!nvml_load())
        return UNKNOWN_BYTES;
    if (listed_pid)
        return take_census(header, listed_pid).bytes;
    bool held_memory = header->live_bytes > 0;
    struct census census = take_census(header, (unsigned)pid);
    if (census.bytes != UNKNOWN_BYTES) {
        listed_pid = (unsigned)pid;
        return census.bytes;
    }
    /* In a container the driver may give the host's pids. A program that has a context is on the
     * list, so if the list has one process, that is the program. */
    has_context |= held_memory && header->live_bytes > 0;
    if (!has_context || !census.other_pid || census.has_many_others || !is_in_pid_namespace())
        return UNKNOWN_BYTES;
    listed_pid = census.other_pid;
    return take_census(header, census.other_pid).bytes;
}

int64_t nvml_free_bytes(const struct ledger_device *device) {
    if (!is_nvidia(device) || !nvml_load() || !nvml.memory)
        return UNKNOWN_BYTES;
    nvml_device found = find_device(device);
    struct nvml_memory memory;
    if (!found || nvml.memory(found, &memory) != NVML_SUCCESS || !memory.total)
        return UNKNOWN_BYTES;
    return (int64_t)memory.free;
}
