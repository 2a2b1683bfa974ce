/* What cuGetProcAddress hands out. */
#pragma once

#include "preload/apis/cuda/driver.h"

/* The wrapper for `found`, which `lookup` gave for this name, version and flags; or `found` itself.
 */
void *cuda_wrap_lookup(const void *lookup, const char *name, void *found, int version,
                       cuuint64_t flags);
