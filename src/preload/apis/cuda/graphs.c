#include "preload/apis/cuda/graphs.h"

#include "preload/apis/cuda/contexts.h"
#include "preload/apis/cuda/objects.h"
#include "preload/base/arena.h"
#include "preload/base/lock.h"
#include "preload/hook/blind.h"

#include <sys/mman.h>

/* What a launch leaves behind: an allocation that the graph does not free, or a free of one that
 * another graph made. */
struct step {
    CUgraphExec exec;
    CUdeviceptr address;
    uint64_t bytes;
    ledger_ref site; /* 0 for a free */
    uint16_t device;
    struct step *next;
};

READ_MOSTLY static _Atomic int captures;
static _Atomic uint32_t planned_in; /* the generation that has planned an allocation */
static struct lock steps_lock;
static struct step *steps, *free_steps;

void cuda_expect_capture(void) {
    atomic_fetch_add(&captures, 1);
}

/* Each thread has a per-thread stream of its own behind the one handle. */
static struct key capture_key(struct call *call, CUstream stream) {
    return KEY(CAPTURE, stream == CU_STREAM_PER_THREAD ? (void *)call->thread : stream);
}

void cuda_began_capture(struct call *call, CUresult result, CUstream stream,
                        bool into_given_graph) {
    if (result == CUDA_SUCCESS)
        record_remember(call, capture_key(call, stream), 1 + into_given_graph);
    else
        atomic_fetch_sub(&captures, 1);
}

void cuda_ended_capture(struct call *call, CUresult result, CUstream stream, const CUgraph *graph) {
    if (result != CUDA_SUCCESS && cuda_is_capturing(call, stream))
        return;
    uint32_t began = record_recall(call, capture_key(call, stream));
    record_remember(call, capture_key(call, stream), 0);
    if (began)
        atomic_fetch_sub(&captures, 1);
    if (result == CUDA_SUCCESS && graph && began != 2)
        cuda_made(call, KIND_GRAPH, KEY(OBJECT, *graph), 0);
}

bool cuda_any_capture(void) {
    return atomic_load_explicit(&captures, memory_order_relaxed) > 0;
}

bool cuda_is_capturing(struct call *call, CUstream stream) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return cuda_any_capture() && stream && stream != CU_STREAM_LEGACY &&
           DRIVER(call, cuStreamIsCapturing, stream, &status) &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

bool cuda_has_graph_memory(void) {
    return atomic_load_explicit(&planned_in, memory_order_acquire) == recorder_generation;
}

void cuda_planned_allocation(struct call *call, CUdeviceptr address) {
    uint32_t earlier = atomic_load(&planned_in);
    if (earlier && earlier != recorder_generation) { /* the steps are a parent process's */
        lock_reset(&steps_lock);
        steps = free_steps = NULL;
    }
    atomic_store(&planned_in, recorder_generation);
    struct creation creation = {
        .kind = KIND_GRAPH_MEMORY, .memory = MEMORY_DEVICE, .site_flags = SITE_POOLED_BY_DRIVER};
    record_remember(call, KEY(GRAPH_SITE, address), record_site(call, &creation));
}

#if CUDA_VERSION >= 12030
void cuda_added_node(struct call *call, const CUgraphNodeParams *node) {
    if (node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
        cuda_planned_allocation(call, node->alloc.dptr);
#if CUDA_VERSION >= 12090
    if (node->type == CU_GRAPH_NODE_TYPE_GRAPH &&
        node->graph.ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE)
        record_release(call, KEY(OBJECT, node->graph.graph));
#endif
}
#endif

typedef void step_visitor(struct call *call, struct step step);

static void visit_steps(struct call *call, CUgraph graph, CUgraphExec exec, step_visitor *visit);

/* NOLINTBEGIN(misc-no-recursion): as deep as the program has nested its graphs */

static void visit_node(struct call *call, CUgraphNode node, CUgraphExec exec, step_visitor *visit) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    CUDA_MEM_ALLOC_NODE_PARAMS allocation;
    CUgraph child = NULL;
    struct step step = {.exec = exec};
    if (!DRIVER(call, cuGraphNodeGetType, node, &type))
        return;
    if (type == CU_GRAPH_NODE_TYPE_GRAPH &&
        DRIVER(call, cuGraphChildGraphNodeGetGraph, node, &child))
        visit_steps(call, child, exec, visit);
    if (type == CU_GRAPH_NODE_TYPE_MEM_FREE &&
        DRIVER(call, cuGraphMemFreeNodeGetParams, node, &step.address))
        visit(call, step);
    if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC &&
        DRIVER(call, cuGraphMemAllocNodeGetParams, node, &allocation)) {
        step.address = allocation.dptr;
        step.bytes = allocation.bytesize;
        step.site = record_recall(call, KEY(GRAPH_SITE, step.address));
        step.device = recorder_device(API_CUDA, allocation.poolProps.location.id);
        if (step.site)
            visit(call, step);
    }
}

static void visit_steps(struct call *call, CUgraph graph, CUgraphExec exec, step_visitor *visit) {
    size_t count = 0;
    if (!DRIVER(call, cuGraphGetNodes, graph, NULL, &count) || !count)
        return;
    size_t size = count * sizeof(CUgraphNode);
    CUgraphNode *nodes =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (nodes == MAP_FAILED) {
        blind_spot(BLIND_GRAPH_UNREAD, NULL, 0);
        return;
    }
    if (DRIVER(call, cuGraphGetNodes, graph, nodes, &count))
        for (size_t i = 0; i < count; i++)
            visit_node(call, nodes[i], exec, visit);
    munmap(nodes, size);
}

/* NOLINTEND(misc-no-recursion) */

static void unlink_step(struct step **link) {
    struct step *step = *link;
    *link = step->next;
    step->next = free_steps;
    free_steps = step;
}

static void add_step(struct call *call, struct step step) {
    (void)call;
    lock_take(&steps_lock);
    struct step **link = &steps;
    while (*link && ((*link)->exec != step.exec || (*link)->address != step.address ||
                     !(*link)->site == !step.site))
        link = &(*link)->next;
    struct step *added = NULL;
    bool cancels = *link != NULL; /* an allocation and its free, in one graph */
    if (cancels)
        unlink_step(link);
    else if ((added = free_steps))
        free_steps = added->next;
    else
        added = arena_alloc(sizeof *added);
    if (added) {
        *added = step;
        *link = added;
    }
    lock_drop(&steps_lock);
    if (!cancels && !added)
        blind_spot(BLIND_GRAPH_UNREAD, NULL, 0);
}

void cuda_instantiated(struct call *call, CUgraphExec exec, CUgraph graph) {
    cuda_made(call, KIND_GRAPH_EXEC, KEY(OBJECT, exec), 0);
    if (cuda_has_graph_memory())
        visit_steps(call, graph, exec, add_step);
}

void cuda_launched(struct call *call, CUresult result, CUgraphExec exec, CUstream stream) {
    cuda_note_if_exhausted(call, result, 0);
    if (result != CUDA_SUCCESS || cuda_is_capturing(call, stream))
        return;
    lock_take(&steps_lock);
    for (const struct step *step = steps; step; step = step->next) {
        if (step->exec == exec && !step->site)
            record_release(call, KEY(MEMORY, step->address));
        else if (step->exec == exec)
            record_create(call, &(struct creation){.key = KEY(MEMORY, step->address),
                                                   .memory = MEMORY_DEVICE,
                                                   .bytes = step->bytes,
                                                   .device = step->device,
                                                   .site = step->site});
    }
    lock_drop(&steps_lock);
    cuda_poll_overheads(call);
}

static void forget_site(struct call *call, struct step step) {
    if (step.site)
        record_remember(call, KEY(GRAPH_SITE, step.address), 0);
}

void cuda_forget_graph(struct call *call, CUgraph graph) {
    /* Looking into a graph that is already gone could crash where the program's call would not. */
    if (cuda_has_graph_memory() && record_references(call, KEY(OBJECT, graph)))
        visit_steps(call, graph, NULL, forget_site);
}

void cuda_forget_exec(CUgraphExec exec) {
    if (!cuda_has_graph_memory() || inside_recorder)
        return;
    lock_take(&steps_lock);
    for (struct step **link = &steps; *link;) {
        if ((*link)->exec == exec)
            unlink_step(link);
        else
            link = &(*link)->next;
    }
    lock_drop(&steps_lock);
}

void cuda_updated(struct call *call, CUgraphExec exec, CUgraph graph) {
    cuda_forget_exec(exec);
    visit_steps(call, graph, exec, add_step);
}
