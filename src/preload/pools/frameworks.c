#include "preload/hook/frameworks.h"

#include "preload/base/compiler.h"
#include "preload/base/modules.h"
#include "preload/base/startup.h"
#include "preload/holders/holders.h"
#include "preload/pools/framework.h"

#include <errno.h>
#include <string.h>

/* The linker names the ends of the section that FRAMEWORK fills. */
#define FROM_LINKER(name) __asm__(name) __attribute__((visibility("hidden")))
extern const struct framework *const frameworks[] FROM_LINKER("__start_gpuleak_frameworks");
extern const struct framework *const frameworks_end[] FROM_LINKER("__stop_gpuleak_frameworks");

void frameworks_survey(void) {
    int saved_errno = errno;
    for (const struct framework *const *each = frameworks; each < frameworks_end; each++)
        if ((*each)->survey && startup_options()->pools)
            (*each)->survey();
    errno = saved_errno;
}

/* Without strcmp, which a sanitizer that is still starting may be looking up. */
UNSANITIZED static bool is_entry_of(const struct framework *framework, const char *name) {
    const char *entry = framework->entry;
    for (; entry && *entry && *entry == *name; entry++)
        name++;
    return entry && *entry == *name;
}

UNSANITIZED bool frameworks_want(const char *name) {
    for (const struct framework *const *each = frameworks; each < frameworks_end; each++)
        if (is_entry_of(*each, name))
            return true;
    return name[0] == 'P' && name[1] == 'y' && (name[2] == 'I' || name[2] == 'M');
}

static void *wrap_extension(const struct framework *framework, const char *name, void *found) {
    const struct options *options = startup_options();
    holders_prepare_python();
    if (framework->survey && options->pools)
        framework->survey();
    for (struct extension *const *each = framework->extensions; each && *each; each++)
        if ((*each)->pool ? options->pools : options->holders)
            found = extension_wrap(*each, name, found);
    return found;
}

void *frameworks_wrap(const char *name, void *found) {
    if (!found)
        return found;
    int saved_errno = errno;
    const struct module *module = extension_made_by(name) ? module_at((uintptr_t)found) : NULL;
    for (const struct framework *const *each = frameworks; each < frameworks_end; each++) {
        if (module && (*each)->package && strstr(module->path, (*each)->package))
            found = wrap_extension(*each, name, found);
        if (is_entry_of(*each, name) && startup_options()->pools)
            found = (*each)->hook_entry(found);
    }
    errno = saved_errno;
    return found;
}
