#include "preload/apis/cuda/graphs.h"

#include "preload/apis/cuda/contexts.h"
#include "preload/apis/cuda/graph_use.h"
#include "preload/apis/cuda/objects.h"
#include "preload/base/arena.h"
#include "preload/base/lock.h"
#include "preload/hook/blind.h"
#include "preload/record/replays.h"
#include "preload/record/use.h"

enum { FEW_NODES = 64, LAUNCHED_BY_DEVICE = 4 /* a flag of CUDA 12.0 */ };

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

/* A framework gives each capture a private pool, which lasts as long as the graph. */
static THREAD_LOCAL uint64_t bytes_before_capture, captured_bytes;

void cuda_expect_capture(void) {
    atomic_fetch_add(&captures, 1);
}

/* Each thread has a per-thread stream of its own behind the one handle. */
static struct key capture_key(struct call *call, CUstream stream) {
    return KEY(CAPTURE, stream == CU_STREAM_PER_THREAD ? (void *)call->thread : stream);
}

void cuda_began_capture(struct call *call, CUresult result, CUstream stream,
                        bool into_given_graph) {
    bytes_before_capture = record_live_bytes();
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
    uint64_t bytes = record_live_bytes();
    captured_bytes = began && bytes > bytes_before_capture ? bytes - bytes_before_capture : 0;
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

bool cuda_visit_nodes(struct call *call, CUgraph graph, node_visitor *visit, void *context) {
    CUgraphNode few[FEW_NODES];
    size_t count = 0;
    if (!DRIVER(call, cuGraphGetNodes, graph, NULL, &count))
        return false;
    size_t size = count * sizeof(CUgraphNode);
    CUgraphNode *nodes = count <= FEW_NODES ? few : pages_resize(NULL, 0, size);
    if (!nodes) {
        blind_spot(BLIND_GRAPH_UNREAD, NULL, 0);
        return false;
    }
    bool is_whole = !count || DRIVER(call, cuGraphGetNodes, graph, nodes, &count);
    for (size_t i = 0, listed = is_whole ? count : 0; i < listed; i++) {
        CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
        is_whole &= DRIVER(call, cuGraphNodeGetType, nodes[i], &type);
        visit(call, nodes[i], type, context);
    }
    if (nodes != few)
        pages_free(nodes, size);
    return is_whole;
}

/* Returns whether the node is a child graph, whose nodes have then been visited. */
static bool visit_child(struct call *call, CUgraphNode node, CUgraphNodeType type,
                        node_visitor *visit, void *context) {
    CUgraph child = NULL;
    return type == CU_GRAPH_NODE_TYPE_GRAPH &&
           DRIVER(call, cuGraphChildGraphNodeGetGraph, node, &child) &&
           cuda_visit_nodes(call, child, visit, context);
}

/* Returns whether the node is one that allocates or frees. */
static bool read_step(struct call *call, CUgraphNode node, CUgraphNodeType type,
                      struct step *step) {
    CUDA_MEM_ALLOC_NODE_PARAMS allocation;
    if (type == CU_GRAPH_NODE_TYPE_MEM_FREE)
        return DRIVER(call, cuGraphMemFreeNodeGetParams, node, &step->address);
    if (type != CU_GRAPH_NODE_TYPE_MEM_ALLOC ||
        !DRIVER(call, cuGraphMemAllocNodeGetParams, node, &allocation))
        return false;
    step->address = allocation.dptr;
    step->bytes = allocation.bytesize;
    step->site = record_recall(call, KEY(GRAPH_SITE, step->address));
    step->device = recorder_device(API_CUDA, allocation.poolProps.location.id);
    return step->site;
}

static void unlink_step(struct step **link) {
    struct step *step = *link;
    *link = step->next;
    step->next = free_steps;
    free_steps = step;
}

static void add_step(struct call *call, CUgraphNode node, CUgraphNodeType type, void *exec) {
    struct step step = {.exec = exec};
    if (visit_child(call, node, type, add_step, exec) || !read_step(call, node, type, &step))
        return;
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

/* A graph that the device launches is never seen to run. */
void cuda_instantiated(struct call *call, CUgraphExec exec, CUgraph graph, uint64_t flags,
                       int64_t driver_bytes) {
    cuda_made(call, KIND_GRAPH_EXEC, KEY(OBJECT, exec), 0);
    record_driver_bytes(call, KEY(OBJECT, exec), driver_bytes, captured_bytes);
    captured_bytes = 0;
    cuda_updated(call, exec, graph);
    if (flags & LAUNCHED_BY_DEVICE)
        use_escapes_up_to(recorder.serial, UNSEEN_GRAPH);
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

static void forget_site(struct call *call, CUgraphNode node, CUgraphNodeType type, void *unused) {
    struct step step = {.exec = unused};
    if (!visit_child(call, node, type, forget_site, NULL) && read_step(call, node, type, &step) &&
        step.site)
        record_remember(call, KEY(GRAPH_SITE, step.address), 0);
}

void cuda_forget_graph(struct call *call, CUgraph graph) {
    /* Looking into a graph that is already gone could crash where the program's call would not. */
    if (cuda_has_graph_memory() && record_references(call, KEY(OBJECT, graph)))
        cuda_visit_nodes(call, graph, forget_site, NULL);
}

void cuda_forget_exec(CUgraphExec exec) {
    replay_clear(KEY(OBJECT, exec));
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
    cuda_read_graph(call->real, exec, graph);
    if (cuda_has_graph_memory())
        cuda_visit_nodes(call, graph, add_step, exec);
}
