/* The sizes of a kernel's parameters, from a driver that has no call for them: one before
 * CUDA 12.4, as in JetPack up to 6.0. */
#pragma once

#include "preload/apis/cuda/signatures.h"

bool cuda_is_old_driver(const void *real);

/* Since CUDA 12.0 a launch takes a function or a kernel, but a node takes only the first. So an old
 * driver's handles are told apart as it gives them out. */
void cuda_note_code(struct call *call, const void *handle, bool is_kernel);

/* Returns whether they were found. Nothing is launched. */
bool cuda_probe_sizes(const struct call *call, const cuda_launch *launch,
                      struct signature *signature);
