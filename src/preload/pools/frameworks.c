#include "preload/hook/frameworks.h"

#include "preload/base/compiler.h"
#include "preload/base/modules.h"
#include "preload/base/startup.h"
#include "preload/holders/holders.h"
#include "preload/pools/hooks.h"

#include <errno.h>
#include <string.h>

static struct extension *const extensions[] = {&cupy_memory, &cupy_pinned_memory, &pyopencl_module};
static const char jax_entry[] = "GetPjrtApi";

void frameworks_survey(void) {
    int saved_errno = errno;
    if (startup_options()->pools) {
        pytorch_survey();
        opencv_survey();
    }
    errno = saved_errno;
}

UNSANITIZED bool frameworks_want(const char *name) {
    return (name[0] == 'P' && name[1] == 'y' && name[2] == 'I') ||
           (name[0] == 'G' && name[1] == 'e' && strcmp(name, jax_entry) == 0);
}

static bool is_gpu_extension(const char *name, const void *found) {
    static const char *const packages[] = {"/torch/_C.", "/cupy/",     "/jaxlib/",
                                           "/numba/",    "/pyopencl/", "/cv2"};
    const struct module *module =
        strncmp(name, "PyInit_", strlen("PyInit_")) == 0 ? module_at((uintptr_t)found) : NULL;
    for (size_t i = 0; module && i < COUNT_OF(packages); i++)
        if (strstr(module->path, packages[i]))
            return true;
    return false;
}

void *frameworks_wrap(const char *name, void *found) {
    if (!found)
        return found;
    int saved_errno = errno;
    if (is_gpu_extension(name, found))
        holders_prepare_python();
    if (startup_options()->holders && strcmp(name, pytorch_module.init_name) == 0)
        found = extension_wrap(&pytorch_module, found);
    if (startup_options()->pools && strcmp(name, jax_entry) == 0)
        jax_hook(found);
    for (size_t i = 0; startup_options()->pools && i < COUNT_OF(extensions); i++)
        if (strcmp(name, extensions[i]->init_name) == 0)
            found = extension_wrap(extensions[i], found);
    errno = saved_errno;
    return found;
}
