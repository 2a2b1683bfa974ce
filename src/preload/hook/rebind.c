#include "preload/hook/rebind.h"

#include "preload/hook/bypass.h"
#include "preload/hook/hook.h"

/* loader.c defines these, as other names of our exports that nothing can stand in front of. */
extern char own_dlsym[] __attribute__((visibility("hidden")));
extern char own_dlvsym[] __attribute__((visibility("hidden")));

static bool add(const struct bypass *bypass, void *patches) {
    void *value = bypass->hook ? bypass->target : bypass->is_versioned ? own_dlvsym : own_dlsym;
    return patches_add(patches, (struct patch){bypass->slot, value, bypass->hook});
}

static bool gather(const struct dl_phdr_info *info, struct patches *patches, const void *unused) {
    (void)unused;
    return bypasses_visit(info, true, add, patches);
}

/* Not inside the walk: to run out of thunks is recorded, under the recorder's lock. */
static void *wrapper_for(struct patch patch) {
    void *wrapper = hook_thunk(patch.subject, patch.value);
    return patch.subject && wrapper == patch.value ? NULL : wrapper;
}

void rebind_modules(size_t first) {
    patch_modules((struct patcher){first, gather, .finish = wrapper_for});
}
