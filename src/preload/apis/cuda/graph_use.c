#include "preload/apis/cuda/graph_use.h"

#include "preload/apis/cuda/copies.h"
#include "preload/apis/cuda/graphs.h"
#include "preload/apis/cuda/launches.h"
#include "preload/record/replays.h"

/* As many as there is room for in the parameters of most kernels. */
enum { MOST_NAMES = 512 };

/* The words of a node that may be addresses or handles. */
struct names {
    size_t count; /* may be more than there is room for */
    uint64_t words[MOST_NAMES];
};

static void add_names(const void *bytes, size_t size, void *context) {
    struct names *names = context;
    for (size_t i = 0; i < size / sizeof(uint64_t); i++) {
        uint64_t word = word_at(bytes, i);
        if (word >> 16 && !(word >> 56) && names->count++ < MOST_NAMES)
            names->words[names->count - 1] = word;
    }
}

static void store(CUgraphExec exec, const void *node, const struct names *names) {
    if (names->count > MOST_NAMES)
        replay_set_unread(KEY(OBJECT, exec), UNSEEN_GRAPH);
    else
        replay_set_step(KEY(OBJECT, exec), (uintptr_t)node, names->words, names->count);
}

void cuda_set_words(CUgraphExec exec, CUgraphNode node, const void *bytes, size_t size) {
    struct names names;
    names.count = 0;
    add_names(bytes, size, &names);
    store(exec, node, &names);
}

void cuda_set_kernel(const void *real, CUgraphExec exec, CUgraphNode node,
                     const cuda_launch *launch, const void *kernel) {
    if (!recorder_is_started())
        return;
    cuda_launch named = *launch;
    named.func = named.func ? named.func : (CUfunction)kernel;
    struct names names;
    names.count = 1;
    names.words[0] = (uintptr_t)named.func;
    if (!cuda_read_arguments(real, &named, add_names, &names))
        replay_set_unread(KEY(OBJECT, exec), UNSEEN_PARAMETERS);
    store(exec, node, &names);
}

void cuda_set_copy(CUgraphExec exec, CUgraphNode node, const CUDA_MEMCPY3D *copy) {
    const CUdeviceptr ends[] = {CUDA_END(copy, src), CUDA_END(copy, dst)};
    cuda_set_words(exec, node, ends, sizeof ends);
}

/* The second form, which came with CUDA 12.0, begins as the first does. */
static bool read_kernel(const struct call *call, CUgraphExec exec, CUgraphNode node,
                        CUgraphNode step) {
    union {
        cuda_launch launch;
        CUDA_KERNEL_NODE_PARAMS newest;
    } form = {0};
    const void *kernel = NULL;
    bool is_read = false;
#if CUDA_VERSION >= 12000
    is_read = DRIVER(call, cuGraphKernelNodeGetParams_v2, node, &form.newest);
    kernel = is_read ? form.newest.kern : NULL;
#endif
    is_read = is_read || DRIVER(call, cuGraphKernelNodeGetParams, node, &form.launch);
    if (is_read)
        cuda_set_kernel(call->real, exec, step, &form.launch, kernel);
    return is_read;
}

/* Returns whether what it uses is known. */
static bool read_leaf(const struct call *call, CUgraphExec exec, CUgraphNode node,
                      CUgraphNodeType type, CUgraphNode step) {
    CUDA_MEMCPY3D copy;
    CUDA_MEMSET_NODE_PARAMS fill;
    CUevent event = NULL;
    if (type == CU_GRAPH_NODE_TYPE_KERNEL)
        return read_kernel(call, exec, node, step);
#if CUDA_VERSION >= 11070
    CUDA_BATCH_MEM_OP_NODE_PARAMS batch;
    if (type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP &&
        DRIVER(call, cuGraphBatchMemOpNodeGetParams, node, &batch)) {
        cuda_set_words(exec, step, batch.paramArray, batch.count * sizeof *batch.paramArray);
        return true;
    }
#endif
    if (type == CU_GRAPH_NODE_TYPE_MEMCPY && DRIVER(call, cuGraphMemcpyNodeGetParams, node, &copy))
        cuda_set_copy(exec, step, &copy);
    else if (type == CU_GRAPH_NODE_TYPE_MEMSET &&
             DRIVER(call, cuGraphMemsetNodeGetParams, node, &fill))
        cuda_set_words(exec, step, &fill.dst, sizeof fill.dst);
    else if (type == CU_GRAPH_NODE_TYPE_WAIT_EVENT &&
             DRIVER(call, cuGraphEventWaitNodeGetEvent, node, &event))
        cuda_set_words(exec, step, &event, sizeof(CUevent));
    else
        return type >= CU_GRAPH_NODE_TYPE_HOST && type <= CU_GRAPH_NODE_TYPE_MEM_FREE;
    return true;
}

/* The program sets a node by its handle. Those of a child have none that lasts, since each update
 * brings another graph, so their steps go by their place in it. */
struct reading {
    CUgraphExec exec;
    uintptr_t child_step; /* 0 outside a child */
};

static void read_node(struct call *call, CUgraphNode node, CUgraphNodeType type, void *context) {
    struct reading *reading = context;
    CUgraph child = NULL;
    CUgraphNode step =
        reading->child_step ? (CUgraphNode)(reading->child_step += UINT64_C(1) << 48) : node;
    bool is_read = type == CU_GRAPH_NODE_TYPE_GRAPH
                       ? DRIVER(call, cuGraphChildGraphNodeGetGraph, node, &child)
                       : read_leaf(call, reading->exec, node, type, step);
    if (child)
        is_read = cuda_visit_nodes(
            call, child, read_node,
            reading->child_step ? reading : &(struct reading){reading->exec, (uintptr_t)node});
    if (!is_read)
        replay_set_unread(KEY(OBJECT, reading->exec), UNSEEN_GRAPH);
}

void cuda_set_child(const void *real, CUgraphExec exec, CUgraphNode node, CUgraph child) {
    if (recorder_is_started() && !cuda_visit_nodes(&(struct call){.real = real}, child, read_node,
                                                   &(struct reading){exec, (uintptr_t)node}))
        replay_set_unread(KEY(OBJECT, exec), UNSEEN_GRAPH);
}

void cuda_read_graph(const void *real, CUgraphExec exec, CUgraph graph) {
    cuda_set_child(real, exec, NULL, graph);
    cuda_set_words(exec, (CUgraphNode)graph, &graph, sizeof(CUgraph));
}

#if CUDA_VERSION >= 12030
void cuda_set_node(const void *real, CUgraphExec exec, CUgraphNode node,
                   const CUgraphNodeParams *parameters) {
    cuda_launch launch;
    switch (parameters->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        memcpy(&launch, &parameters->kernel, sizeof launch);
        cuda_set_kernel(real, exec, node, &launch, parameters->kernel.kern);
        break;
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        cuda_set_copy(exec, node, &parameters->memcpy.copyParams);
        break;
    case CU_GRAPH_NODE_TYPE_MEMSET:
        cuda_set_words(exec, node, &parameters->memset.dst, sizeof(CUdeviceptr));
        break;
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        cuda_set_words(exec, node, &parameters->eventWait.event, sizeof(CUevent));
        break;
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        cuda_set_words(exec, node, parameters->memOp.paramArray,
                       parameters->memOp.count * sizeof *parameters->memOp.paramArray);
        break;
    case CU_GRAPH_NODE_TYPE_GRAPH:
        cuda_set_child(real, exec, node, parameters->graph.graph);
        break;
    default:
        if (parameters->type > CU_GRAPH_NODE_TYPE_MEM_FREE)
            replay_set_unread(KEY(OBJECT, exec), UNSEEN_GRAPH);
    }
}
#endif
