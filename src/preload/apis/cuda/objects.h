/* Making and releasing CUDA handles. Each function runs after the real call. */
#pragma once

#include "preload/apis/cuda/driver.h"

enum cuda_trait {
    IN_CONTEXT = 1, /* it ends with the current context */
    COUNTED = 2,    /* the driver may give the same handle again, as one more reference */
    RUNTIMES_OWN = 4,
};

/* An object without a size. */
void cuda_made(struct call *call, enum kind kind, struct key key, unsigned traits);

/* `kinds` is as for record_failed_release. Returns whether the handle is gone. */
bool cuda_released(struct call *call, CUresult result, struct key key, uint64_t kinds);

void cuda_unregistered(struct call *call, CUresult result, CUgraphicsResource resource);
void cuda_note_if_exhausted(struct call *call, CUresult result, uint64_t bytes);

/* RUNTIMES_OWN for code that nvcc has registered with the runtime; otherwise 0. */
unsigned cuda_image_traits(const void *image);

/* A handle that is unique only within its context, made unique in the process. */
uint64_t cuda_qualified(struct call *call, uint64_t handle);
