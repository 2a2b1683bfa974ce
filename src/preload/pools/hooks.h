/* Each framework's way in, for frameworks.c. A hook checks its ground first: on a version that it
 * does not know it touches nothing, and the report then says that the pool could not be seen into.
 */
#pragma once

#include "preload/pools/extension.h"

extern struct extension cupy_memory, cupy_pinned_memory, pyopencl_module, pytorch_module;

void pytorch_survey(void);
void opencv_survey(void);

/* `entry` is the plugin's GetPjrtApi. */
void jax_hook(const void *entry);
