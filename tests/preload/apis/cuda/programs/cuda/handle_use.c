/* Each scenario keeps a handle without a size in each round. When it is `fixed`, it comes back to
 * them all afterwards. All are released in the end. */
#include "work.h"

#include <pthread.h>

enum { HANDLES = 80, CONTEXTS = 12 };

static void *handles[HANDLES];

static void keep(int count, void (*make)(int), void (*use)(int), CUresult (*release)()) {
    start();
    for (int i = 0; i < count; i++) {
        make(i);
        use(i);
        launch(scratch);
    }
    for (int i = 0; is_fixed && i < PASSES * count; i++) {
        use(i % count);
        launch(scratch);
    }
    OK(cuCtxSynchronize());
    for (int i = 0; i < count; i++)
        OK(release(handles[i]));
    finish();
}

static void make_event(int i) {
    OK(cuEventCreate((CUevent *)&handles[i], 0)); /* @event */
    OK(cuEventRecord(handles[i], stream));
    OK(cuStreamSynchronize(stream));
}

#define EVENTS(name, call)                                     \
    static void use_##name(int i) {                            \
        OK(call);                                              \
    }                                                          \
    static void name(void) {                                   \
        keep(HANDLES, make_event, use_##name, cuEventDestroy); \
    }

EVENTS(queried, cuEventQuery(handles[i]))
EVENTS(waited_for, cuEventSynchronize(handles[i]))
EVENTS(waited_for_by_a_stream, cuStreamWaitEvent(stream, handles[i], 0))
EVENTS(timed, cuEventElapsedTime(&(float){0}, handles[i], handles[i]))

static void make_stream(int i) {
    OK(cuStreamCreate((CUstream *)&handles[i], 0)); /* @stream */
}

static void use_stream(int i) {
    launch_on(kernel, handles[i], scratch);
}

static void streams(void) {
    keep(HANDLES, make_stream, use_stream, cuStreamDestroy);
}

static CUfunction functions[HANDLES];

static void make_module(int i) {
    functions[i] = load_kernel((CUmodule *)&handles[i]); /* @module */
}

static void use_module(int i) {
    launch_on(functions[i], stream, scratch);
}

static void modules(void) {
    keep(HANDLES, make_module, use_module, cuModuleUnload);
}

static void make_graph(int i) {
    CUgraph graph = NULL;
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    launch(scratch);
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiate((CUgraphExec *)&handles[i], graph, 0)); /* @graph */
    OK(cuGraphDestroy(graph));
}

static void use_graph(int i) {
    OK(cuGraphLaunch(handles[i], stream));
}

static void graphs(void) {
    keep(HANDLES, make_graph, use_graph, cuGraphExecDestroy);
}

static void make_context(int i) {
    OK(cuCtxCreate((CUcontext *)&handles[i], NULL, 0, 0)); /* @context */
    OK(cuCtxPopCurrent(NULL));
}

/* Blocks of one size would be churn on a busy driver. */
static void use_context(int i) {
    CUdeviceptr block = 0;
    OK(cuCtxPushCurrent(handles[i]));
    OK(cuMemAlloc(&block, 2 * ((size_t)i + 1)));
    OK(cuMemsetD16(block, 0, 1));
    OK(cuMemFree(block));
    OK(cuCtxPopCurrent(NULL));
}

static void few_contexts(void) {
    keep(CONTEXTS, make_context, use_context, cuCtxDestroy);
}

static void many_contexts(void) {
    keep(HANDLES, make_context, use_context, cuCtxDestroy);
}

static int block_count;

/* A block that is made when its thread first needs it. */
static void *serve(void *unused) {
    static __thread CUdeviceptr workspace;
    OK(cuCtxSetCurrent(context));
    if (!workspace) {
        OK(cuMemAlloc(&workspace, MIB)); /* @workspace */
        handles[block_count++] = (void *)workspace;
    }
    launch(workspace);
    return unused;
}

static void threads(void) {
    start();
    for (int i = 0; i < ROUNDS; i++) {
        pthread_t thread;
        if (is_fixed) {
            serve(NULL);
            continue;
        }
        OK(pthread_create(&thread, NULL, serve, NULL));
        OK(pthread_join(thread, NULL));
    }
    OK(cuCtxSynchronize());
    while (block_count)
        OK(cuMemFree((CUdeviceptr)handles[--block_count]));
    finish();
}

RUN_SCENARIOS(SCENARIO(queried), SCENARIO(waited_for), SCENARIO(waited_for_by_a_stream),
              SCENARIO(timed), SCENARIO(streams), SCENARIO(modules), SCENARIO(graphs),
              SCENARIO(few_contexts), SCENARIO(many_contexts), SCENARIO(threads))
