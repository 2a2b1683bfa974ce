#include "preload/hook/refusal.h"

#include "preload/base/compiler.h"
#include "preload/base/modules.h"
#include "preload/process/launch.h"
#include "preload/stacks/native.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Each is the id of the process that it is true of. */
static _Atomic pid_t refused, wants_library[API_COUNT];
static char reason[128];

void refusal_note(enum gpu_api api, const char *call, int error) {
    if (atomic_exchange(&refused, getpid()) == getpid())
        return;
    int saved_errno = errno;
    snprintf(reason, sizeof reason,
             error ? "%s found no device: %s gave error %d" : "%s found no device: %s gave none",
             api_traits[api].title, call, error);
    launch_tell_run_of_refusal(reason);
    errno = saved_errno;
}

UNSANITIZED static bool is_library_of(enum gpu_api api, const char *path) {
    const char *prefix = api_traits[api].library_prefix;
    return strncmp(module_name(path), prefix, strlen(prefix)) == 0;
}

/* NVIDIA's libraries look for the driver as they are loaded, in programs that never use it. */
UNSANITIZED void refusal_note_load(const char *file) {
    for (int api = 0; api < API_COUNT; api++)
        if (is_library_of(api, file) && !native_stack_is_in_loader())
            wants_library[api] = getpid();
}

/* It reads the loader's list without its lock, which _exit must not wait for. */
static bool lacks_library(enum gpu_api api) {
    if (!wants_library[api] || wants_library[api] != getpid())
        return false;
    for (const struct link_map *module = _r_debug.r_map; module; module = module->l_next)
        if (is_library_of(api, module->l_name))
            return false;
    return true;
}

static int forget_if_loaded(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size, (void)context;
    for (int api = 0; api < API_COUNT; api++)
        if (is_library_of(api, info->dlpi_name))
            wants_library[api] = 0;
    return 0;
}

void refusal_check_before_close(void) {
    for (int api = 0; api < API_COUNT; api++)
        if (wants_library[api])
            modules_walk(forget_if_loaded, NULL);
}

const char *refusal_at_end(void) {
    for (int api = 0; api < API_COUNT; api++)
        if (lacks_library(api) && atomic_exchange(&refused, getpid()) != getpid()) {
            char *end = stpcpy(stpcpy(reason, api_traits[api].title), " found no device: ");
            stpcpy(stpcpy(end, api_traits[api].library_file), " could not be loaded");
            launch_tell_run_of_refusal(reason);
        }
    return refused == getpid() ? reason : NULL;
}
