#include "preload/apis/cuda/objects.h"

#include "preload/apis/cuda/contexts.h"

#include <string.h>

static struct failure failure_of(struct call *call, CUresult result) {
    struct failure failure = {.error = (int)result};
    if (!DRIVER(call, cuGetErrorName, result, &failure.name))
        failure.name = NULL;
    return failure;
}

HOT void cuda_made(struct call *call, enum kind kind, struct key key, unsigned traits) {
    struct cuda_place place = cuda_current_place(call);
    record_create(call, &(struct creation){.key = key,
                                           .kind = kind,
                                           .memory = MEMORY_NONE,
                                           .device = place.device,
                                           .site_flags = traits & RUNTIMES_OWN ? SITE_RUNTIME : 0,
                                           .context = traits & IN_CONTEXT ? place.context_id : 0,
                                           .is_counted = traits & COUNTED});
}

COLD static bool release_failed(struct call *call, CUresult result, struct key key,
                                uint64_t kinds) {
    if (current_front)
        current_front->is_explained = true;
    /* When the driver is shutting down, the program has done its part. */
    if (result == CUDA_ERROR_DEINITIALIZED) {
        record_release(call, key);
        return true;
    }
    /* A forked child cannot use its parent's driver, and releasing NULL does no harm. */
    if (result == CUDA_ERROR_NOT_INITIALIZED || !key.handle)
        return false;
    struct failure failure = failure_of(call, result);
    failure.lacks_context = !cuda_current_place(call).context;
    record_failed_release(call, key, kinds, failure);
    return false;
}

bool cuda_released(struct call *call, CUresult result, struct key key, uint64_t kinds) {
    if (result != CUDA_SUCCESS)
        return release_failed(call, result, key, kinds);
    record_release(call, key);
    return true;
}

void cuda_unregistered(struct call *call, CUresult result, CUgraphicsResource resource) {
    if (cuda_released(call, result, KEY(OBJECT, resource), KIND_BIT(GRAPHICS_RESOURCE)))
        record_release(call, KEY(GRAPHICS_MAPPING, resource));
}

void cuda_note_if_exhausted(struct call *call, CUresult result, uint64_t bytes) {
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        record_allocation_failure(call, bytes, failure_of(call, result));
}

unsigned cuda_image_traits(const void *image) {
    /* The wrapper that nvcc puts round a fat binary. A program's own images come without it. */
    static const char magic[] = "\xb1\x43\x62\x46";
    return image && strncmp(image, magic, strlen(magic)) == 0 ? RUNTIMES_OWN : 0;
}

uint64_t cuda_qualified(struct call *call, uint64_t handle) {
    return handle ? handle ^ (uint64_t)cuda_current_place(call).context_id << 32 : 0;
}
