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
    return (name[0] == 'P' && name[1] == 'y' && (name[2] == 'I' || name[2] == 'M')) ||
           (name[0] == 'G' && name[1] == 'e' && strcmp(name, jax_entry) == 0);
}

static bool is_gpu_extension(const void *found) {
    static const char *const packages[] = {"/torch/_C.", "/cupy/",     "/jaxlib/",
                                           "/numba/",    "/pyopencl/", "/cv2"};
    const struct module *module = module_at((uintptr_t)found);
    for (size_t i = 0; module && i < COUNT_OF(packages); i++)
        if (strstr(module->path, packages[i]))
            return true;
    return false;
}

void *frameworks_wrap(const char *name, void *found) {
    if (!found)
        return found;
    int saved_errno = errno;
    bool is_extension = extension_made_by(name) && is_gpu_extension(found);
    if (is_extension)
        holders_prepare_python();
    if (is_extension && startup_options()->holders)
        found = extension_wrap(&pytorch_module, name, found);
    if (startup_options()->pools && strcmp(name, jax_entry) == 0)
        jax_hook(found);
    for (size_t i = 0; is_extension && startup_options()->pools && i < COUNT_OF(extensions); i++)
        found = extension_wrap(extensions[i], name, found);
    errno = saved_errno;
    return found;
}
