/* A program of the CUDA runtime, for linking with its static or its shared form. */
#include "scenario.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>

static void memory(void) {
    static char own[4096] __attribute__((aligned(4096)));
    const struct cudaChannelFormatDesc floats = {32, 0, 0, 0, cudaChannelFormatKindFloat};
    void *block, *pitched, *managed, *pinned, *host, *ordered;
    size_t pitch;
    cudaArray_t array;
    for (int i = 0; i < 3; i++) {
        OK(cudaMalloc(&block, 1000)); // @block
        IF_FIXED(cudaFree(block));
    }
    OK(cudaMallocPitch(&pitched, &pitch, 1000, 10));            // @pitched
    OK(cudaMallocManaged(&managed, 2000, cudaMemAttachGlobal)); // @managed
    OK(cudaHostAlloc(&pinned, 3000, 0));                        // @pinned
    OK(cudaMallocHost(&host, 4000));                            // @host
    OK(cudaHostRegister(own, sizeof own, 0));                   // @registered
    OK(cudaMallocAsync(&ordered, 5000, NULL));                  // @ordered
    OK(cudaMallocArray(&array, &floats, 16, 8, 0));             // @array
    OK(cudaMalloc(&block, 0));
    OK(cudaFree(NULL));
    IF_FIXED(cudaFree(pitched));
    IF_FIXED(cudaFree(managed));
    IF_FIXED(cudaFreeHost(pinned));
    IF_FIXED(cudaFreeHost(host));
    IF_FIXED(cudaHostUnregister(own));
    IF_FIXED(cudaFreeAsync(ordered, NULL));
    IF_FIXED(cudaFreeArray(array));
}

static void objects(void) {
    cudaStream_t stream;
    cudaEvent_t event;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    void *result;
    OK(cudaStreamCreate(&stream));                                // @stream
    OK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming)); // @event
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cudaMallocAsync(&result, 6000, stream)); // @result
    OK(cudaStreamEndCapture(stream, &graph));   // @graph
    OK(cudaGraphInstantiate(&exec, graph, 0));  // @exec
    OK(cudaGraphLaunch(exec, stream));
    OK(cudaStreamSynchronize(stream));
    IF_FIXED(cudaFree(result));
    IF_FIXED(cudaGraphExecDestroy(exec));
    IF_FIXED(cudaGraphDestroy(graph));
    IF_FIXED(cudaEventDestroy(event));
    IF_FIXED(cudaStreamDestroy(stream));
}

static void reset(void) {
    void *block;
    OK(cudaMalloc(&block, 100)); // @before_reset
    OK(cudaDeviceReset());
    OK(cudaMalloc(&block, 200)); // @after_reset
    IF_FIXED(cudaDeviceReset());
}

static void across_the_apis(void) {
    void *block, *left;
    CUdeviceptr address;
    OK(cudaMalloc(&block, 300));
    OK(cuMemFree((CUdeviceptr)block));
    OK(cuMemAlloc(&address, 400));
    OK(cudaFree((void *)address));
    OK(cuMemAlloc((CUdeviceptr *)&left, 500)); // @by_driver
    IF_FIXED(cudaFree(left));
}

static void wrong_function(void) {
    void *pinned;
    OK(cudaMallocHost(&pinned, 600));                   // @wrongly_freed
    IF_FAULTY(cudaFree(pinned), cudaErrorInvalidValue); // @wrong_function
    IF_FIXED(cudaFreeHost(pinned));
}

static void *global_block, *last_block;

static void release_global(void) {
    (void)cudaFree(global_block);
}

__attribute__((destructor)) static void release_last(void) {
    if (last_block)
        (void)cudaFree(last_block);
}

/* As the destructors of globals do: the runtime has shut down by then. */
static void released_at_exit(void) {
    atexit(release_global);
    OK(cudaMalloc(&global_block, 700)); // @in_handler
    OK(cudaMalloc(&last_block, 800));   // @in_destructor
}

/* The plugin of $PLUGIN has a runtime of its own, in a local scope. */
static void two_runtimes(void) {
    void *plugin = dlopen(getenv("PLUGIN"), RTLD_NOW | RTLD_LOCAL);
    void *(*plugin_allocate)(size_t) = dlsym(plugin, "plugin_allocate");
    void *own;
    OK(cudaMalloc(&own, 900));            // @beside_plugin
    void *theirs = plugin_allocate(1100); // @in_plugin
    IF_FIXED(cudaFree(own));
    IF_FIXED(cudaFree(theirs));
}

RUN_SCENARIOS(SCENARIO(memory), SCENARIO(objects), SCENARIO(reset), SCENARIO(across_the_apis),
              SCENARIO(wrong_function), SCENARIO(released_at_exit), SCENARIO(two_runtimes))
