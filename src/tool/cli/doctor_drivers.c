/* The drivers. Each is tried in a process of its own, because a sick one can hang or crash. */
#include "tool/cli/doctor.h"
#include "tool/cli/library_path.h"
#include "tool/probe/executable.h"
#include "tool/probe/nvml.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 20, MOST_PLATFORMS = 16 };

/* From the vendors' headers, which a build may be without. */
enum { OPENCL_PLATFORM_NAME = 0x0902 };
#define OPENCL_ALL_DEVICES UINT64_C(0xffffffff)

struct probe {
    bool works;
    char detail[256];
};

static void probe_cuda(struct probe *probe) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
    int (*start)(unsigned) = driver ? dlsym(driver, "cuInit") : NULL;
    int (*count_devices)(int *) = start ? dlsym(driver, "cuDeviceGetCount") : NULL;
    if (!count_devices) {
        snprintf(probe->detail, sizeof probe->detail, "libcuda.so.1 cannot be loaded");
        return;
    }
    int count = 0;
    int error = start(0);
    error = error ? error : count_devices(&count);
    probe->works = !error && count > 0;
    if (error)
        snprintf(probe->detail, sizeof probe->detail, "the driver fails with error %d", error);
    else
        snprintf(probe->detail, sizeof probe->detail, "%d device%s", count, count == 1 ? "" : "s");
}

static void probe_opencl(struct probe *probe) {
    void *loader = dlopen("libOpenCL.so.1", RTLD_LAZY);
    int (*list)(unsigned, void **, unsigned *) = loader ? dlsym(loader, "clGetPlatformIDs") : NULL;
    int (*describe)(void *, unsigned, size_t, void *, size_t *) =
        list ? dlsym(loader, "clGetPlatformInfo") : NULL;
    int (*list_devices)(void *, uint64_t, unsigned, void **, unsigned *) =
        describe ? dlsym(loader, "clGetDeviceIDs") : NULL;
    void *platforms[MOST_PLATFORMS];
    unsigned count = 0;
    if (list_devices && list(MOST_PLATFORMS, platforms, &count) != 0)
        count = 0;
    for (unsigned i = 0; i < count && i < MOST_PLATFORMS; i++) {
        char name[128] = "";
        unsigned devices = 0;
        if (list_devices(platforms[i], OPENCL_ALL_DEVICES, 0, NULL, &devices) != 0 || !devices)
            continue;
        describe(platforms[i], OPENCL_PLATFORM_NAME, sizeof name - 1, name, NULL);
        size_t used = strlen(probe->detail);
        snprintf(probe->detail + used, sizeof probe->detail - used, "%s%s", used ? ", " : "", name);
        probe->works = true;
    }
    if (!probe->works)
        snprintf(probe->detail, sizeof probe->detail, "%s",
                 list_devices ? "no platform has a device" : "libOpenCL.so.1 cannot be loaded");
}

static void probe_nvml(struct probe *probe) {
    probe->works = nvml_load();
    snprintf(probe->detail, sizeof probe->detail,
             "libnvidia-ml.so.1 is missing, or does not start");
}

static struct probe try_apart(void (*try)(struct probe *probe)) {
    struct probe result = {.detail = "it could not be tried"};
    struct probe *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return result;
    signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    if (child == 0) {
        alarm(PATIENCE_SECONDS);
        try(shared);
        _exit(0);
    }
    int status = 0;
    if (child > 0 && waitpid(child, &status, 0) == child && status == 0)
        result = *shared;
    else if (status)
        snprintf(result.detail, sizeof result.detail, "the driver %s",
                 WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM ? "hangs" : "crashes");
    munmap(shared, sizeof *shared);
    return result;
}

static void check_cuda_is_built_in(void) {
    char *library = library_find();
    if (library && !elf_has_dynamic_symbol(library, "cuMemAlloc_v2"))
        doctor_say(HEALTH_PROBLEM, "this gpuleak was built without CUDA: build it again where the "
                                   "CUDA Toolkit's headers are, with -Dcuda=enabled");
    free(library);
}

void doctor_check_drivers(void) {
    struct probe cuda = try_apart(probe_cuda);
    struct probe opencl = try_apart(probe_opencl);
    struct probe nvml = try_apart(probe_nvml);
    doctor_say(cuda.works ? HEALTH_OK : HEALTH_NOTE, "%s: %s",
               cuda.works ? "CUDA" : "no CUDA driver", cuda.detail);
    if (cuda.works)
        check_cuda_is_built_in();
    doctor_say(opencl.works ? HEALTH_OK : HEALTH_NOTE, "%s: %s",
               opencl.works ? "OpenCL" : "no OpenCL driver", opencl.detail);
    if (!cuda.works && !opencl.works)
        doctor_say(HEALTH_PROBLEM, "no driver works, so there is nothing to record: install one "
                                   "(PoCL needs no GPU), or give the container its GPUs");
    if (nvml.works)
        doctor_say(HEALTH_OK, "NVML gives the driver's own figure");
    else
        doctor_say(HEALTH_NOTE, "no NVML (%s): the driver's own figure will be unknown",
                   nvml.detail);
}
