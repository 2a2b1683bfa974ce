#include "preload/hook/rebind.h"

#include "preload/base/compiler.h"
#include "preload/hook/bypass.h"
#include "preload/hook/hook.h"

enum { SLOTS_AT_ONCE = 32 };

/* loader.c defines these, as other names of our exports that nothing can stand in front of. */
extern char own_dlsym[] __attribute__((visibility("hidden")));
extern char own_dlvsym[] __attribute__((visibility("hidden")));

struct batch {
    size_t first, index;
    size_t to_skip; /* slots that an earlier batch could not change */
    struct bypass items[SLOTS_AT_ONCE];
    size_t count;
};

static bool add(const struct bypass *bypass, void *context) {
    struct batch *batch = context;
    if (batch->to_skip)
        batch->to_skip--;
    else
        batch->items[batch->count++] = *bypass;
    return batch->count == SLOTS_AT_ONCE;
}

static int gather(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct batch *batch = context;
    return batch->index++ >= batch->first && bypasses_visit(info, true, add, batch);
}

static bool rebind(const struct bypass *bypass) {
    void *wrapper = bypass->hook           ? hook_thunk(bypass->hook, bypass->target)
                    : bypass->is_versioned ? own_dlvsym
                                           : own_dlsym;
    return wrapper != bypass->target && patch_slot(bypass->slot, wrapper);
}

void rebind_modules(size_t first) {
    size_t failures = 0;
    for (bool has_more = true; has_more;) {
        struct batch batch = {.first = first, .to_skip = failures};
        has_more = modules_walk(gather, &batch);
        for (size_t i = 0; i < batch.count; i++)
            failures += !rebind(&batch.items[i]);
    }
}
