/* Graphs and their memory, which is live from a launch until a free. With
 * CUDA_API_PER_THREAD_DEFAULT_STREAM, the stream that is captured is stream 0. */
#include "scenario.h"

#include <pthread.h>
#include <unistd.h>

static CUstream stream;

static void begin_capture(void) {
    use_device(0);
#ifndef CUDA_API_PER_THREAD_DEFAULT_STREAM
    OK(cuStreamCreate(&stream, 0));
#endif
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

static CUgraphExec instantiate(CUgraph graph, unsigned long long flags) {
    CUgraphExec exec = NULL;
    OK(cuGraphInstantiate(&exec, graph, flags));
    OK(cuGraphDestroy(graph));
    return exec;
}

static CUgraphExec end_capture(unsigned long long flags) {
    CUgraph graph = NULL;
    OK(cuStreamEndCapture(stream, &graph));
    return instantiate(graph, flags);
}

static void finish(CUgraphExec exec) {
    OK(cuStreamSynchronize(stream));
    OK(cuGraphExecDestroy(exec));
    if (stream)
        OK(cuStreamDestroy(stream));
}

static void handles(void) {
    CUgraph captured, built, clone;
    CUgraphExec exec, tuned;
    CUDA_GRAPH_INSTANTIATE_PARAMS parameters = {0};
    begin_capture();
    OK(cuStreamEndCapture(stream, &captured));                    // @captured
    OK(cuGraphCreate(&built, 0));                                 // @built
    OK(cuGraphClone(&clone, built));                              // @clone
    OK(cuGraphInstantiate(&exec, captured, 0));                   // @exec
    OK(cuGraphInstantiateWithParams(&tuned, built, &parameters)); // @tuned
    IF_FIXED(cuGraphExecDestroy(exec));
    IF_FIXED(cuGraphExecDestroy(tuned));
    IF_FIXED(cuGraphDestroy(captured));
    IF_FIXED(cuGraphDestroy(built));
    IF_FIXED(cuGraphDestroy(clone));
    if (stream)
        OK(cuStreamDestroy(stream));
}

static void captured_into_a_graph(void) {
    use_device(0);
    CUgraph graph, same;
    OK(cuGraphCreate(&graph, 0)); // @target
    OK(cuStreamCreate(&stream, 0));
    OK(cuStreamBeginCaptureToGraph(stream, graph, NULL, NULL, 0, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuStreamEndCapture(stream, &same));
    EXPECT(same, graph);
    OK(cuStreamDestroy(stream));
    IF_FIXED(cuGraphDestroy(graph));
}

static void captured_memory(void) {
    CUdeviceptr scratch, result;
    begin_capture();
    OK(cuMemAllocAsync(&scratch, 1000, stream));
    OK(cuMemAllocAsync(&result, 2000, stream)); // @result
    OK(cuMemFreeAsync(scratch, stream));
    CUgraphExec exec = end_capture(0);
    for (int i = 0; i < 2; i++) {
        OK(cuGraphLaunch(exec, stream));
        OK(cuMemFreeAsync(result, stream));
    }
    OK(cuGraphLaunch(exec, stream));
    finish(exec);
    IF_FIXED(cuMemFree(result));
}

/* The driver may give the second block the address of the first. */
static void reused_in_a_graph(void) {
    CUdeviceptr block;
    begin_capture();
    OK(cuMemAllocAsync(&block, 1000, stream));
    OK(cuMemFreeAsync(block, stream));
    OK(cuMemAllocAsync(&block, 900, stream)); // @second
    CUgraphExec exec = end_capture(0);
    OK(cuGraphLaunch(exec, stream));
    finish(exec);
    IF_FIXED(cuMemFree(block));
}

static void never_launched(void) {
    CUdeviceptr block;
    begin_capture();
    OK(cuMemAllocAsync(&block, 1000, stream));
    finish(end_capture(0));
}

static void freed_on_launch(void) {
    CUdeviceptr block;
    begin_capture();
    OK(cuMemAllocAsync(&block, 3000, stream)); // @relaunched
    CUgraphExec exec = end_capture(CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
    for (int i = 0; i < 3; i++)
        OK(cuGraphLaunch(exec, stream));
    IF_FIXED(cuMemFreeAsync(block, stream));
    finish(exec);
}

static void freed_by_another_graph(void) {
    use_device(0);
    CUgraph making, freeing;
    CUgraphNode node;
    CUDA_MEM_ALLOC_NODE_PARAMS first = {.poolProps = pool_on_device, .bytesize = 4000};
    CUgraphNodeParams second = {.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC};
    second.alloc.poolProps = pool_on_device;
    second.alloc.bytesize = 5000;
    OK(cuGraphCreate(&making, 0));
    OK(cuGraphAddMemAllocNode(&node, making, NULL, 0, &first)); // @node
    OK(cuGraphAddNode(&node, making, NULL, NULL, 0, &second));  // @any_node
    OK(cuGraphCreate(&freeing, 0));
    OK(cuGraphAddMemFreeNode(&node, freeing, NULL, 0, first.dptr));
    OK(cuGraphAddMemFreeNode(&node, freeing, NULL, 0, second.alloc.dptr));
    CUgraphExec make = instantiate(making, 0), free_both = instantiate(freeing, 0);
    OK(cuGraphLaunch(make, NULL));
    IF_FIXED(cuGraphLaunch(free_both, NULL));
    finish(make);
    finish(free_both);
}

static void *make_objects(void *context) {
    CUstream other;
    CUevent event;
    OK(cuCtxSetCurrent(context));
    OK(cuStreamCreate(&other, CU_STREAM_NON_BLOCKING));
    OK(cuEventCreate(&event, 0)); // @during_capture
    OK(cuStreamDestroy(other));
    IF_FIXED(cuEventDestroy(event));
    return NULL;
}

/* Whatever the recorder asks the driver about these calls must not spoil the capture. */
static void undisturbed_capture(void) {
    CUcontext context;
    pthread_t thread;
    begin_capture();
    OK(cuCtxGetCurrent(&context));
    OK(pthread_create(&thread, NULL, make_objects, context));
    OK(pthread_join(thread, NULL));
    for (int i = 0; i < 300; i++) {
        CUdeviceptr block;
        CUstream other;
        OK(cuStreamCreate(&other, CU_STREAM_NON_BLOCKING));
        OK(cuStreamDestroy(other));
        OK(cuMemAllocAsync(&block, 1000, stream));
        OK(cuMemFreeAsync(block, stream));
    }
    CUgraphExec exec = end_capture(0);
    OK(cuGraphLaunch(exec, stream));
    finish(exec);
}

static _Atomic bool is_done;

/* Calls that are legal while another thread captures, and after which the recorder polls. */
static void *make_pages(void *context) {
    OK(cuCtxSetCurrent(context));
    while (!is_done) {
        CUmemGenericAllocationHandle memory;
        OK(cuMemCreate(&memory, 2 * MIB, &on_device, 0));
        OK(cuMemRelease(memory));
    }
    return NULL;
}

/* A capture may begin just after the recorder has seen that there is none. */
static void captures_beside_a_busy_thread(void) {
    CUcontext context = use_device(0);
    CUdeviceptr block;
    pthread_t thread;
    OK(cuStreamCreate(&stream, 0));
    OK(cuMemAllocAsync(&block, 100, stream));
    OK(cuMemFreeAsync(block, stream));
    OK(pthread_create(&thread, NULL, make_pages, context));
    for (int i = 0; i < 500 && !exit_status; i++) {
        CUgraph graph;
        OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        usleep(100);
        OK(cuStreamEndCapture(stream, &graph));
        OK(cuGraphDestroy(graph));
        usleep(100);
    }
    is_done = true;
    OK(pthread_join(thread, NULL));
    OK(cuStreamDestroy(stream));
}

static void spoilt_capture(void) {
    CUdeviceptr block;
    CUgraph graph;
    begin_capture();
    OK(cuMemAllocAsync(&block, 1000, stream));
    EXPECT(cuMemAlloc(&block, 1000), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    EXPECT(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    if (stream)
        OK(cuStreamDestroy(stream));
}

static void updated(void) {
    CUdeviceptr first, second;
    CUgraph graph;
    CUgraphExecUpdateResultInfo outcome;
    begin_capture();
    OK(cuMemAllocAsync(&first, 3000, stream));
    CUgraphExec exec = end_capture(0);
    OK(cuGraphLaunch(exec, stream));
    OK(cuMemFreeAsync(first, stream));
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuMemAllocAsync(&second, 3000, stream)); // @after_update
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphExecUpdate(exec, graph, &outcome));
    OK(cuGraphLaunch(exec, stream));
    IF_FIXED(cuMemFreeAsync(second, stream));
    finish(exec);
    OK(cuGraphDestroy(graph));
}

RUN_SCENARIOS(SCENARIO(updated), SCENARIO(handles), SCENARIO(captured_into_a_graph),
              SCENARIO(captured_memory), SCENARIO(reused_in_a_graph), SCENARIO(never_launched),
              SCENARIO(freed_on_launch), SCENARIO(freed_by_another_graph),
              SCENARIO(undisturbed_capture), SCENARIO(captures_beside_a_busy_thread),
              SCENARIO(spoilt_capture))
