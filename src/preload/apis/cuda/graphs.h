/* Stream capture and graphs. An allocation inside a graph only fixes an address: its bytes are live
 * from each launch, and are charged to the line that added the node. Nothing here makes a call that
 * a capture forbids. */
#pragma once

#include "preload/apis/cuda/driver.h"

/* Before the call, so that no other thread makes a query that the capture might not allow. */
void cuda_expect_capture(void);
void cuda_began_capture(struct call *call, CUresult result, CUstream stream, bool into_given_graph);
void cuda_ended_capture(struct call *call, CUresult result, CUstream stream, const CUgraph *graph);

bool cuda_any_capture(void);

/* Asks the driver only while some capture is under way. */
bool cuda_is_capturing(struct call *call, CUstream stream);

void cuda_planned_allocation(struct call *call, CUdeviceptr address);
#if CUDA_VERSION >= 12030
void cuda_added_node(struct call *call, const CUgraphNodeParams *node);
#endif

/* Returns whether it came to every node. It does not go into child graphs. */
typedef void node_visitor(struct call *call, CUgraphNode node, CUgraphNodeType type, void *context);
bool cuda_visit_nodes(struct call *call, CUgraph graph, node_visitor *visit, void *context);

void cuda_instantiated(struct call *call, CUgraphExec exec, CUgraph graph, uint64_t flags,
                       int64_t driver_bytes);

/* The exec takes the graph's nodes in place of its own. */
void cuda_updated(struct call *call, CUgraphExec exec, CUgraph graph);
/* Whether any graph has had an allocation node. */
bool cuda_has_graph_memory(void);
void cuda_launched(struct call *call, CUresult result, CUgraphExec exec, CUstream stream);

/* For before each is destroyed. */
void cuda_forget_graph(struct call *call, CUgraph graph);
void cuda_forget_exec(CUgraphExec exec);
