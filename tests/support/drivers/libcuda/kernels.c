/* Kernels, and the nodes of a graph that do work. They are kept, and never run. */
#include "driver.h"

#include <stddef.h>

#define PARAMETER(member) \
    { offsetof(struct arguments, member), sizeof((struct arguments){0}.member) }

static const struct {
    size_t offset, size;
} parameters[] = {PARAMETER(count), PARAMETER(pointer), PARAMETER(structure)};

enum { PARAMETER_COUNT = sizeof parameters / sizeof *parameters };

/* One kernel may have other parameters, which its name gives: sizes_4_8. No graph takes it. */
static char sized_name[256];

CUresult cuModuleGetFunction(CUfunction *function, CUmodule handle, const char *name) {
    ENTER_OBJECT(module, MODULE, handle);
    *function = (CUfunction)&module->slot;
    if (strncmp(name, "sizes_", strlen("sizes_")) == 0)
        *function = (CUfunction)strncpy(sized_name, name, sizeof sized_name - 1);
    return CUDA_SUCCESS;
}

static CUresult sized_parameter(size_t index, size_t *offset, size_t *size) {
    char *rest = strchr(sized_name, '_');
    *offset = *size = 0;
    for (size_t i = 0; i <= index; i++) {
        NEED(*rest, INVALID_VALUE);
        *offset += *size;
        *size = strtoul(rest + 1, &rest, 10);
    }
    return CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size) {
    if (function == (CUfunction)sized_name)
        return sized_parameter(index, offset, size);
    NEED(index < PARAMETER_COUNT, INVALID_VALUE);
    *offset = parameters[index].offset;
    *size = parameters[index].size;
    return CUDA_SUCCESS;
}

struct object *graph_add_kernel(struct object *graph, CUfunction function, void **arguments) {
    struct object *added = graph_append(graph, CU_GRAPH_NODE_TYPE_KERNEL, 0);
    added->node.kernel.function = function;
    for (size_t i = 0; i < PARAMETER_COUNT; i++)
        added->node.kernel.pointers[i] =
            memcpy((char *)&added->node.kernel.values + parameters[i].offset, arguments[i],
                   parameters[i].size);
    return added;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                        CUstream stream, void **arguments, void **extra) {
    ENTER_CONTEXT();
    if (capture_graph(stream))
        graph_add_kernel(capture_graph(stream), function, arguments);
    return CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode(CUgraphNode *node, CUgraph handle, const CUgraphNode *after,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS_v1 *launch) {
    ENTER_OBJECT(graph, GRAPH, handle);
    *node = (CUgraphNode)graph_add_kernel(graph, launch->func, launch->kernelParams);
    return CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                 size_t count, const CUDA_KERNEL_NODE_PARAMS *launch) {
    return cuGraphAddKernelNode(node, graph, after, count, (const void *)launch);
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode handle, CUDA_KERNEL_NODE_PARAMS_v1 *launch) {
    ENTER_OBJECT(node, GRAPH_NODE, handle);
    *launch = (CUDA_KERNEL_NODE_PARAMS_v1){.func = node->node.kernel.function,
                                           .kernelParams = node->node.kernel.pointers};
    return CUDA_SUCCESS;
}

CUresult cuGraphAddMemcpyNode(CUgraphNode *node, CUgraph handle, const CUgraphNode *after,
                              size_t count, const CUDA_MEMCPY3D *copy, CUcontext context) {
    ENTER_OBJECT(graph, GRAPH, handle);
    struct object *added = graph_append(graph, CU_GRAPH_NODE_TYPE_MEMCPY, 0);
    added->node.copy = *copy;
    *node = (CUgraphNode)added;
    return CUDA_SUCCESS;
}

CUresult cuGraphMemcpyNodeGetParams(CUgraphNode handle, CUDA_MEMCPY3D *copy) {
    ENTER_OBJECT(node, GRAPH_NODE, handle);
    *copy = node->node.copy;
    return CUDA_SUCCESS;
}

CUresult cuGraphAddMemsetNode(CUgraphNode *node, CUgraph handle, const CUgraphNode *after,
                              size_t count, const CUDA_MEMSET_NODE_PARAMS *fill,
                              CUcontext context) {
    ENTER_OBJECT(graph, GRAPH, handle);
    *node = (CUgraphNode)graph_append(graph, CU_GRAPH_NODE_TYPE_MEMSET, fill->dst);
    return CUDA_SUCCESS;
}

CUresult cuGraphMemsetNodeGetParams(CUgraphNode handle, CUDA_MEMSET_NODE_PARAMS *fill) {
    ENTER_OBJECT(node, GRAPH_NODE, handle);
    *fill = (CUDA_MEMSET_NODE_PARAMS){.dst = node->node.address};
    return CUDA_SUCCESS;
}

/* A real driver keeps a clone. Here the child must outlast the instantiation. */
CUresult cuGraphAddChildGraphNode(CUgraphNode *node, CUgraph handle, const CUgraphNode *after,
                                  size_t count, CUgraph child) {
    ENTER_OBJECT(graph, GRAPH, handle);
    struct object *added = graph_append(graph, CU_GRAPH_NODE_TYPE_GRAPH, 0);
    added->node.child = child;
    *node = (CUgraphNode)added;
    return CUDA_SUCCESS;
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode handle, CUgraph *child) {
    ENTER_OBJECT(node, GRAPH_NODE, handle);
    *child = node->node.child;
    return CUDA_SUCCESS;
}
