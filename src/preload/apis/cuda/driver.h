/* The driver's header, with every version of every call under its own name. */
#pragma once

#define __CUDA_API_VERSION_INTERNAL
#define CUDA_ENABLE_DEPRECATED
#include <cuda.h>

#include "preload/hook/binding.h"
#include "preload/record/recorder.h"

/* Whether the driver answered a query of our own. */
#define DRIVER(call, ...) (ASK(call, CUDA_ERROR_NOT_FOUND, __VA_ARGS__) == CUDA_SUCCESS)

#define KEY(scope, handle) ((struct key){(uint64_t)(handle), SCOPE_CUDA_##scope})
