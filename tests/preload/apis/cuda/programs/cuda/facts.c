/* Asks the driver what its documents leave open, and prints each answer as `name value`. */
#include "scenario.h"

#include <dlfcn.h>

static void say(const char *name, long value) {
    printf("%s %ld\n", name, value);
    fflush(stdout);
}

static void *look_up(const char *name, int version) {
    void *function = NULL;
    OK(cuGetProcAddress(name, &function, version, 0, NULL));
    return function;
}

static void look_ups(void) {
    OK(cuInit(0));
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *function;
    CUresult (*old_form)(const char *, void **, int, cuuint64_t) =
        dlsym(driver, "cuGetProcAddress");
    say("is_the_export", look_up("cuMemAlloc", 13000) == dlsym(driver, "cuMemAlloc_v2"));
    say("instantiate_keeps_5_arguments",
        look_up("cuGraphInstantiate", 13000) == look_up("cuGraphInstantiate", 11000));
    say("old_form_of_unknown_name", old_form("cuMemAllocate", &function, 11030, 0));
}

static void after_reset(void) {
    CUcontext before = use_device(0);
    CUdeviceptr block;
    unsigned flags;
    int is_active;
    OK(cuDevicePrimaryCtxReset(0));
    OK(cuDevicePrimaryCtxGetState(0, &flags, &is_active));
    say("is_active", is_active);
    say("allocation", cuMemAlloc(&block, 100));
    say("same_context", use_device(0) == before);
    OK(cuDevicePrimaryCtxRelease(0));
    OK(cuDevicePrimaryCtxGetState(0, &flags, &is_active));
    say("earlier_retain_still_counts", is_active);
}

static void after_destroy(void) {
    static char own[4096] __attribute__((aligned(4096)));
    use_device(0);
    CUcontext context;
    CUmemoryPool pool;
    CUdeviceptr range;
    CUmemGenericAllocationHandle memory;
    CUgraph graph;
    CUgraphExec exec;
    OK(cuCtxCreate(&context, NULL, 0, 0));
    OK(cuMemHostRegister(own, sizeof own, 0));
    OK(cuMemPoolCreate(&pool, &pool_on_device));
    OK(cuMemAddressReserve(&range, 2 * MIB, 0, 0, 0));
    OK(cuMemCreate(&memory, 2 * MIB, &on_device, 0));
    OK(cuMemMap(range, 2 * MIB, 0, memory, 0));
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphInstantiate(&exec, graph, 0));
    OK(cuCtxDestroy(context));
    say("registration", cuMemHostUnregister(own));
    say("pool", cuMemPoolDestroy(pool));
    say("mapping", cuMemUnmap(range, 2 * MIB));
    say("range", cuMemAddressFree(range, 2 * MIB));
    say("graph", cuGraphDestroy(graph));
    say("exec", cuGraphExecDestroy(exec));
}

static CUstream stream;

/* Says the result of a call that was made during a capture, and begins the next capture. */
static void say_and_recapture(const char *name, CUresult result) {
    CUgraph graph;
    CUresult ending = cuStreamEndCapture(stream, &graph);
    say(name, result ? result : ending);
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

static CUresult query_when_relaxed(CUmemoryPool pool) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    cuuint64_t bytes;
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    CUresult result = cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes);
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    return result;
}

static void during_capture(void) {
    use_device(0);
    CUdeviceptr block;
    CUmemoryPool pool;
    size_t size, total;
    cuuint64_t bytes;
    OK(cuMemAlloc(&block, 100));
    OK(cuDeviceGetMemPool(&pool, 0));
    OK(cuStreamCreate(&stream, 0));
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    say_and_recapture("free_memory", cuMemGetInfo(&size, &total));
    say_and_recapture("limit", cuCtxGetLimit(&size, CU_LIMIT_STACK_SIZE));
    say_and_recapture("address_range", cuMemGetAddressRange(NULL, &size, block));
    say_and_recapture("pool",
                      cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes));
    say_and_recapture("graph_memory",
                      cuDeviceGetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT, &bytes));
    say_and_recapture("relaxed_pool", query_when_relaxed(pool));
    say_and_recapture("free", cuMemFree(block));
}

static void without_context(void) {
    use_device(0);
    CUdeviceptr block, ordered;
    CUevent event;
    void *pinned;
    OK(cuMemAlloc(&block, 100));
    OK(cuMemAllocAsync(&ordered, 100, NULL));
    OK(cuMemAllocHost(&pinned, 100));
    OK(cuEventCreate(&event, 0));
    OK(cuStreamCreate(&stream, 0));
    OK(cuCtxSetCurrent(NULL));
    say("free", cuMemFree(block));
    say("free_async", cuMemFreeAsync(ordered, NULL));
    say("free_host", cuMemFreeHost(pinned));
    say("event", cuEventDestroy(event));
    say("stream", cuStreamDestroy(stream));
}

RUN_SCENARIOS(SCENARIO(look_ups), SCENARIO(after_reset), SCENARIO(after_destroy),
              SCENARIO(during_capture), SCENARIO(without_context))
