/* OpenCV's OpenCL allocator. A block is the buffer of a live UMat. A buffer without one is in
 * OpenCV's reserve, or awaits its release. */
#include "preload/base/modules.h"
#include "preload/pools/blocks.h"
#include "preload/pools/framework.h"
#include "preload/pools/vtables.h"
#include "preload/record/use.h"

#include <stdlib.h>
#include <string.h>

enum { ALLOCATE_SLOT = 2, ATTACH_SLOT = 3, DEALLOCATE_SLOT = 4, SLOT_COUNT = 11 };
enum { OLDEST_VERSION = 3, NEWEST_VERSION = 5, MAX_CANDIDATES = 8 };

/* A flag of UMatData: its last reference was a kernel's. */
enum { ASYNC_CLEANUP = 128 };

/* The start of a cv::UMatData. */
struct umat_data {
    const void *previous_allocator, *allocator;
    int umat_references, references;
    void *data, *original_data;
    size_t bytes;
    int flags;
    void *buffer;
};

static struct pool pool = DEVICE_POOL("OpenCV", API_OPENCL);
static void **hooked;
static struct umat_data *(*real_allocate)(void *, int, const int *, int, void *, size_t *, int,
                                          int);
static bool (*real_attach)(void *, struct umat_data *, int, int);
static void (*real_deallocate)(void *, struct umat_data *);

static void note(const void *allocator, const struct umat_data *data) {
    if (!data || data->allocator != allocator)
        return;
    pool_block_made(&pool, (uintptr_t)data->buffer, data->bytes, 0);
    record_object_handle((uintptr_t)data, (uintptr_t)data->buffer);
}

static struct umat_data *allocate(void *allocator, int dimensions, const int *sizes, int type,
                                  void *host, size_t *steps, int access, int usage) {
    struct umat_data *data =
        real_allocate(allocator, dimensions, sizes, type, host, steps, access, usage);
    note(allocator, data);
    return data;
}

/* Gives a buffer to the data of a Mat. */
static bool attach(void *allocator, struct umat_data *data, int access, int usage) {
    bool is_new = data && !data->buffer;
    bool is_attached = real_attach(allocator, data, access, usage);
    if (is_new && is_attached)
        note(allocator, data);
    return is_attached;
}

static void deallocate(void *allocator, struct umat_data *data) {
    uint64_t buffer = record_take_handle_of_object((uintptr_t)data);
    if (buffer && data->flags & ASYNC_CLEANUP)
        use_lasted_until_now(buffer);
    pool_block_freed(&pool, buffer);
    real_deallocate(allocator, data);
}

/* The program itself may have OpenCV linked into it. */
static bool may_have_it(const char *name) {
    return !*name || strstr(name, "opencv_core") || strstr(name, "opencv_world") ||
           strstr(name, "opencv_java") || strncmp(name, "cv2.", strlen("cv2.")) == 0;
}

/* Wheels have no symbols, but every build describes itself. */
static bool is_known(void **vtable) {
    const char *version = module_text_after(vtable, "General configuration for OpenCV ");
    long major = version ? strtol(version, NULL, 10) : 0;
    return major >= OLDEST_VERSION && major <= NEWEST_VERSION && vtable_size(vtable) == SLOT_COUNT;
}

static bool hook(void **vtable) {
    hooked = vtable;
    real_allocate = vtable[ALLOCATE_SLOT];
    real_attach = vtable[ATTACH_SLOT];
    real_deallocate = vtable[DEALLOCATE_SLOT];
    return patch_slot(&vtable[DEALLOCATE_SLOT], deallocate) &&
           patch_slot(&vtable[ATTACH_SLOT], attach) && patch_slot(&vtable[ALLOCATE_SLOT], allocate);
}

static void survey(void) {
    static _Atomic uint64_t surveyed;
    if (!modules_changed_since(&surveyed) ||
        (hooked && module_at((uintptr_t)hooked) && hooked[ALLOCATE_SLOT] == allocate))
        return;
    const void *candidates[MAX_CANDIDATES];
    size_t count = modules_named(may_have_it, candidates, MAX_CANDIDATES);
    for (size_t i = 0; i < count; i++) {
        void **vtable = vtable_find(candidates[i], "N2cv3ocl15OpenCLAllocatorE");
        if (vtable && vtable[ALLOCATE_SLOT] != allocate) {
            record_pool_hook(&pool, is_known(vtable) && hook(vtable));
            return;
        }
    }
}

FRAMEWORK(.package = "/cv2", .survey = survey);
