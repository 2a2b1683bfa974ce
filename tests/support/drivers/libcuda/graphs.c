/* Graphs, and the nodes that allocate and free memory. No other node does anything when it runs. */
#include "driver.h"

struct object *graph_append(struct object *graph, CUgraphNodeType type, CUdeviceptr address) {
    struct object *node = object_add(GRAPH_NODE, NULL, 0), *last = graph;
    node->node.type = type;
    node->node.address = address;
    while (last->next)
        last = last->next;
    last->next = node;
    return node;
}

/* The address is fixed now. Its memory is charged, and so live, from each launch until a free. */
struct object *graph_add_allocation(struct object *graph, size_t bytes) {
    struct object *block = object_add(GRAPH_MEMORY, NULL, 0);
    block->bytes = bytes;
    return graph_append(graph, CU_GRAPH_NODE_TYPE_MEM_ALLOC, block->key.handle);
}

struct object *graph_add_free(struct object *graph, CUdeviceptr address) {
    if (!object_find(GRAPH_MEMORY, address))
        return NULL;
    return graph_append(graph, CU_GRAPH_NODE_TYPE_MEM_FREE, address);
}

CUresult cuGraphCreate(CUgraph *graph, unsigned flags) {
    ENTER();
    *graph = (CUgraph)object_add(GRAPH, NULL, 0);
    return CUDA_SUCCESS;
}

CUresult cuGraphClone(CUgraph *clone, CUgraph handle) {
    ENTER_OBJECT(graph, GRAPH, handle);
    NEED(!graph->next, NOT_SUPPORTED);
    *clone = (CUgraph)object_add(GRAPH, NULL, 0);
    return CUDA_SUCCESS;
}

static CUresult destroy(enum type type, void *handle) {
    ENTER_OBJECT(graph, type, handle);
    for (struct object *object = graph, *next; object; object = next) {
        next = object->next;
        object_remove(object);
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
    return destroy(GRAPH, graph);
}

CUresult cuGraphExecDestroy(CUgraphExec exec) {
    return destroy(GRAPH_EXEC, exec);
}

static CUresult add_allocation(CUgraphNode *node, CUgraph handle, size_t bytes,
                               CUdeviceptr *address) {
    ENTER_OBJECT(graph, GRAPH, handle);
    struct object *added = graph_add_allocation(graph, bytes);
    *address = added->node.address;
    *node = (CUgraphNode)added;
    return CUDA_SUCCESS;
}

static CUresult add_free(CUgraphNode *node, CUgraph handle, CUdeviceptr address) {
    ENTER_OBJECT(graph, GRAPH, handle);
    *node = (CUgraphNode)graph_add_free(graph, address);
    return *node ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphAddMemAllocNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                size_t count, CUDA_MEM_ALLOC_NODE_PARAMS *parameters) {
    return add_allocation(node, graph, parameters->bytesize, &parameters->dptr);
}

CUresult cuGraphAddMemFreeNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                               size_t count, CUdeviceptr address) {
    return add_free(node, graph, address);
}

CUresult cuGraphAddNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                           const CUgraphEdgeData *edges, size_t count,
                           CUgraphNodeParams *parameters) {
    if (parameters->type == CU_GRAPH_NODE_TYPE_MEM_FREE)
        return add_free(node, graph, parameters->free.dptr);
    NEED(parameters->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC, NOT_SUPPORTED);
    return add_allocation(node, graph, parameters->alloc.bytesize, &parameters->alloc.dptr);
}

CUresult cuGraphGetNodes(CUgraph handle, CUgraphNode *nodes, size_t *count) {
    ENTER_OBJECT(graph, GRAPH, handle);
    size_t found = 0;
    for (struct object *node = graph->next; node && (!nodes || found < *count); node = node->next) {
        if (nodes)
            nodes[found] = (CUgraphNode)node;
        found++;
    }
    *count = found;
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode handle, CUgraphNodeType *type) {
    ENTER_OBJECT(node, GRAPH_NODE, handle);
    *type = node->node.type;
    return CUDA_SUCCESS;
}

CUresult cuGraphMemAllocNodeGetParams(CUgraphNode handle, CUDA_MEM_ALLOC_NODE_PARAMS *parameters) {
    ENTER_OBJECT(node, GRAPH_NODE, handle);
    NEED(node->node.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC, INVALID_VALUE);
    const struct object *block = object_find(GRAPH_MEMORY, node->node.address);
    *parameters = (CUDA_MEM_ALLOC_NODE_PARAMS){
        .poolProps = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, block->device}},
        .bytesize = block->bytes,
        .dptr = block->key.handle,
    };
    return CUDA_SUCCESS;
}

CUresult cuGraphMemFreeNodeGetParams(CUgraphNode handle, CUdeviceptr *address) {
    ENTER_OBJECT(node, GRAPH_NODE, handle);
    NEED(node->node.type == CU_GRAPH_NODE_TYPE_MEM_FREE, INVALID_VALUE);
    *address = node->node.address;
    return CUDA_SUCCESS;
}

static CUresult instantiate(CUgraphExec *made, CUgraph handle, unsigned long long flags) {
    ENTER_OBJECT(graph, GRAPH, handle);
    struct object *exec = object_add(GRAPH_EXEC, NULL, 0);
    exec->frees_on_launch = flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    for (const struct object *node = graph->next; node; node = node->next)
        graph_append(exec, node->node.type, node->node.address);
    *made = (CUgraphExec)exec;
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiate_v2(CUgraphExec *exec, CUgraph graph, CUgraphNode *failed, char *log,
                               size_t log_bytes) {
    return instantiate(exec, graph, 0);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph graph, unsigned long long flags) {
    return instantiate(exec, graph, flags);
}

CUresult cuGraphInstantiateWithParams(CUgraphExec *exec, CUgraph graph,
                                      CUDA_GRAPH_INSTANTIATE_PARAMS *parameters) {
    return instantiate(exec, graph, parameters->flags);
}

CUresult cuGraphInstantiateWithParams_ptsz(CUgraphExec *exec, CUgraph graph,
                                           CUDA_GRAPH_INSTANTIATE_PARAMS *parameters) {
    return instantiate(exec, graph, parameters->flags);
}

CUresult cuGraphExecUpdate_v2(CUgraphExec handle, CUgraph graph,
                              CUgraphExecUpdateResultInfo *info) {
    ENTER_OBJECT(exec, GRAPH_EXEC, handle);
    const struct object *from = object_find(GRAPH, (uintptr_t)graph);
    NEED(from, INVALID_VALUE);
    for (struct object *to = exec->next; to && (from = from->next); to = to->next)
        to->node = from->node;
    info->result = CU_GRAPH_EXEC_UPDATE_SUCCESS;
    return CUDA_SUCCESS;
}

static CUresult launch(CUgraphExec handle) {
    ENTER_OBJECT(exec, GRAPH_EXEC, handle);
    for (const struct object *node = exec->next; node; node = node->next) {
        struct object *block = object_find(GRAPH_MEMORY, node->node.address);
        if (node->node.type < CU_GRAPH_NODE_TYPE_MEM_ALLOC)
            continue;
        bool allocates = node->node.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC;
        NEED(!allocates || !block->charged || exec->frees_on_launch, INVALID_VALUE);
        object_charge(block, allocates ? block->bytes : 0);
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream) {
    return launch(exec);
}

CUresult cuGraphLaunch_ptsz(CUgraphExec exec, CUstream stream) {
    return launch(exec);
}

/* Nothing is cached here, so every figure is that of the memory in use. */
CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute,
                                      void *value) {
    ENTER_DEVICE(device);
    cuuint64_t bytes = 0;
    for (const struct object *object = objects; object; object = object->hh.next)
        if (object->key.type == GRAPH_MEMORY && object->device == device)
            bytes += object->charged;
    *(cuuint64_t *)value = bytes;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGraphMemTrim(CUdevice device) {
    ENTER_DEVICE(device);
    return CUDA_SUCCESS;
}
