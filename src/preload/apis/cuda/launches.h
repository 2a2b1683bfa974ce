/* What a kernel's launch uses. Unless it says otherwise, each function runs after a real call that
 * succeeded, so its arguments are sound. None makes a call that a stream capture forbids. */
#pragma once

#include "preload/apis/cuda/contexts.h"
#include "preload/apis/cuda/signatures.h"
#include "preload/record/use.h"

/* Work goes to this stream, and to the current context. It may be called before the real call. */
static inline void cuda_works_on(const void *real, CUstream stream) {
    use_handle(KEY(OBJECT, stream));
    if (atomic_load_explicit(&cuda_has_own_contexts, memory_order_relaxed))
        cuda_use_context(real);
}

/* Passes on the bytes of each argument, and returns whether they could be told. */
bool cuda_read_arguments(const void *real, const cuda_launch *launch, argument_reader *read,
                         void *context);

void cuda_launched_kernel(const void *real, const cuda_launch *launch);
