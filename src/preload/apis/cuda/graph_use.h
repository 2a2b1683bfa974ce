/* What an executable graph uses when it is launched. Its nodes are read back from the driver, so it
 * does not matter whether they were captured or added by hand. Each function runs after a real call
 * that succeeded, and does nothing before the recorder has started. */
#pragma once

#include "preload/apis/cuda/signatures.h"

/* It has taken the nodes of this graph. */
void cuda_read_graph(const void *real, CUgraphExec exec, CUgraph graph);

/* One of its nodes has been set. In the last form, any of the words may be an address or a handle.
 */
void cuda_set_kernel(const void *real, CUgraphExec exec, CUgraphNode node,
                     const cuda_launch *launch, const void *kernel);
void cuda_set_child(const void *real, CUgraphExec exec, CUgraphNode node, CUgraph child);
void cuda_set_copy(CUgraphExec exec, CUgraphNode node, const CUDA_MEMCPY3D *copy);
void cuda_set_words(CUgraphExec exec, CUgraphNode node, const void *bytes, size_t size);
#if CUDA_VERSION >= 12030
void cuda_set_node(const void *real, CUgraphExec exec, CUgraphNode node,
                   const CUgraphNodeParams *parameters);
#endif
