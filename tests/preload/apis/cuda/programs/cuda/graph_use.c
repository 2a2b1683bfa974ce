/* Each scenario keeps a block in each round, and names it in a graph. Only when it is `fixed` does
 * a graph that names it run again. */
#include "work.h"

enum { BYTES = 256 };

static CUgraphNode node; /* the last that was added */

static CUgraph new_graph(void) {
    CUgraph graph = NULL;
    OK(cuGraphCreate(&graph, 0));
    return graph;
}

#define KERNEL_NODE(address) kernel, 1, 1, 1, 1, 1, 1, 0, ARGUMENTS(address)
#define FILL_NODE(address) (&(CUDA_MEMSET_NODE_PARAMS){address, 0, 1, 1, BYTES, 1})

static CUDA_MEMCPY3D copy_of(CUdeviceptr address) {
    return (CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                           .srcDevice = address,
                           .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                           .dstDevice = scratch + MIB / 2,
                           .WidthInBytes = BYTES,
                           .Height = 1,
                           .Depth = 1};
}

static CUgraph by_capture(CUdeviceptr address) {
    CUgraph graph = NULL;
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    launch(address);
    OK(cuStreamEndCapture(stream, &graph));
    return graph;
}

static CUgraph with_kernel(CUdeviceptr address) {
    CUgraph graph = new_graph();
    OK(cuGraphAddKernelNode(&node, graph, NULL, 0,
                            &(CUDA_KERNEL_NODE_PARAMS){KERNEL_NODE(address)}));
    return graph;
}

static CUgraph with_copy(CUdeviceptr address) {
    CUgraph graph = new_graph();
    CUDA_MEMCPY3D copy = copy_of(address);
    OK(cuGraphAddMemcpyNode(&node, graph, NULL, 0, &copy, context));
    return graph;
}

static CUgraph with_fill(CUdeviceptr address) {
    CUgraph graph = new_graph();
    OK(cuGraphAddMemsetNode(&node, graph, NULL, 0, FILL_NODE(address), context));
    return graph;
}

static CUgraph children[ROUNDS];
static int child_count;

static CUgraph with_child(CUdeviceptr address) {
    CUgraph graph = new_graph();
    children[child_count] = with_kernel(address);
    OK(cuGraphAddChildGraphNode(&node, graph, NULL, 0, children[child_count++]));
    return graph;
}

static CUdeviceptr blocks[ROUNDS];

static void keep_block(int round) {
    OK(cuMemAlloc(&blocks[round], MIB)); /* @kept */
    launch(blocks[round]);
}

static void free_all(void) {
    OK(cuCtxSynchronize());
    for (int i = 0; i < ROUNDS; i++)
        OK(cuMemFree(blocks[i]));
    while (child_count)
        OK(cuGraphDestroy(children[--child_count]));
    finish();
}

/* A graph for each block. */
static void replay(CUgraph (*build)(CUdeviceptr), int needed) {
    CUgraphExec execs[ROUNDS];
    start();
    for (int i = 0; i < ROUNDS; i++) {
        keep_block(i);
        CUgraph graph = build(blocks[i]);
        OK(cuGraphInstantiate(&execs[i], graph, 0));
        OK(cuGraphDestroy(graph));
        OK(cuGraphLaunch(execs[i], stream));
    }
    for (int i = 0; i < PASSES * ROUNDS; i++)
        if (is_fixed)
            OK(cuGraphLaunch(execs[i % needed], stream));
        else
            launch(scratch);
    for (int i = 0; i < ROUNDS; i++)
        OK(cuGraphExecDestroy(execs[i]));
    free_all();
}

/* One graph, which is set to each block in turn. What it no longer names, it does not use. */
static void reuse(CUgraph (*build)(CUdeviceptr),
                  void (*set)(CUgraphExec, CUgraphNode, CUdeviceptr)) {
    CUgraphExec exec = NULL;
    start();
    CUgraph graph = build(scratch);
    CUgraphNode own = node;
    OK(cuGraphInstantiate(&exec, graph, 0));
    for (int i = 0; i < ROUNDS; i++)
        keep_block(i);
    for (int i = 0; i < PASSES * ROUNDS; i++) {
        set(exec, own, blocks[i % ROUNDS]);
        if (!is_fixed)
            set(exec, own, scratch);
        OK(cuGraphLaunch(exec, stream));
    }
    OK(cuGraphExecDestroy(exec));
    OK(cuGraphDestroy(graph));
    free_all();
}

#define BUILT(name, build)     \
    static void name(void) {   \
        replay(build, ROUNDS); \
    }
#define SET(name, build)                                                            \
    static void set_##name(CUgraphExec exec, CUgraphNode own, CUdeviceptr address); \
    static void name(void) {                                                        \
        reuse(build, set_##name);                                                   \
    }                                                                               \
    static void set_##name(CUgraphExec exec, CUgraphNode own, CUdeviceptr address)

BUILT(captured, by_capture)
BUILT(kernel_node, with_kernel)
BUILT(copy_node, with_copy)
BUILT(fill_node, with_fill)
BUILT(nested, with_child)

static void one_is_needed(void) {
    replay(by_capture, 1);
}

SET(updated, with_kernel) {
    (void)own;
    CUgraph graph = with_kernel(address);
    OK(cuGraphExecUpdate(exec, graph, &(CUgraphExecUpdateResultInfo){0}));
    OK(cuGraphDestroy(graph));
}

SET(new_kernel, with_kernel) {
    OK(cuGraphExecKernelNodeSetParams(exec, own, &(CUDA_KERNEL_NODE_PARAMS){KERNEL_NODE(address)}));
}

SET(new_copy, with_copy) {
    CUDA_MEMCPY3D copy = copy_of(address);
    OK(cuGraphExecMemcpyNodeSetParams(exec, own, &copy, context));
}

SET(new_fill, with_fill) {
    OK(cuGraphExecMemsetNodeSetParams(exec, own, FILL_NODE(address), context));
}

SET(new_child, with_child) {
    CUgraph child = with_kernel(address);
    OK(cuGraphExecChildGraphNodeSetParams(exec, own, child));
    OK(cuGraphDestroy(child));
}

SET(new_node, with_kernel) {
    OK(cuGraphExecNodeSetParams(
        exec, own,
        &(CUgraphNodeParams){CU_GRAPH_NODE_TYPE_KERNEL, .kernel = {KERNEL_NODE(address)}}));
}

RUN_SCENARIOS(SCENARIO(captured), SCENARIO(kernel_node), SCENARIO(copy_node), SCENARIO(fill_node),
              SCENARIO(nested), SCENARIO(updated), SCENARIO(new_kernel), SCENARIO(new_copy),
              SCENARIO(new_fill), SCENARIO(new_child), SCENARIO(new_node), SCENARIO(one_is_needed))
