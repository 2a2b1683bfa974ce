/* Programs as nvcc builds them, with kernels that run. */
#include "scenario.h"

#include <unistd.h>

enum { COUNT = 256, STACK_WORDS = 4096 };

__global__ void add_indexes(int *values) {
    values[threadIdx.x] += threadIdx.x;
}

__global__ void use_a_big_stack(int *values) {
    volatile int words[STACK_WORDS];
    for (int i = 0; i < STACK_WORDS; i++)
        words[i] = i;
    values[0] = words[values[0] % STACK_WORDS];
}

static int *zeroed_values(void) {
    int *values;
    OK(cudaMalloc(&values, COUNT * sizeof *values)); // @values
    OK(cudaMemset(values, 0, COUNT * sizeof *values));
    return values;
}

static void print_last(const int *values) {
    int last = 0;
    OK(cudaMemcpy(&last, values + COUNT - 1, sizeof last, cudaMemcpyDeviceToHost));
    printf("%d\n", last);
}

static void planted(void) {
    for (int i = 0; i < 5; i++) {
        int *values = zeroed_values();
        add_indexes<<<1, COUNT>>>(values);
        print_last(values);
        if (is_fixed || i % 2)
            OK(cudaFree(values));
    }
    void *pinned, *managed, *pitched;
    size_t pitch;
    OK(cudaMallocHost(&pinned, 5000));              // @pinned
    OK(cudaMallocManaged(&managed, 7000));          // @managed
    OK(cudaMallocPitch(&pitched, &pitch, 1024, 9)); // @pitched
    IF_FIXED(cudaFreeHost(pinned));
    IF_FIXED(cudaFree(managed));
    IF_FIXED(cudaFree(pitched));
}

static void captured(void) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    int *values;
    OK(cudaStreamCreate(&stream));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cudaMallocAsync(&values, COUNT * sizeof *values, stream)); // @in_graph
    OK(cudaMemsetAsync(values, 0, COUNT * sizeof *values, stream));
    add_indexes<<<1, COUNT, 0, stream>>>(values);
    OK(cudaStreamEndCapture(stream, &graph));  // @graph
    OK(cudaGraphInstantiate(&exec, graph, 0)); // @exec
    OK(cudaGraphLaunch(exec, stream));
    OK(cudaStreamSynchronize(stream));
    print_last(values);
    OK(cudaStreamDestroy(stream));
    IF_FIXED(cudaFree(values));
    IF_FIXED(cudaGraphExecDestroy(exec));
    IF_FIXED(cudaGraphDestroy(graph));
}

/* The reporter samples the driver's figure about once a second. */
static void wait_to_be_sampled(void) {
    OK(cudaDeviceSynchronize());
    sleep(2);
}

static void many_streams(void) {
    cudaStream_t stream;
    for (int i = 0; i < 1000; i++)
        OK(cudaStreamCreate(&stream)); // @streams
    wait_to_be_sampled();
}

static void big_stack(void) {
    use_a_big_stack<<<1, 1>>>(zeroed_values());
    wait_to_be_sampled();
}

RUN_SCENARIOS(SCENARIO(planted), SCENARIO(captured), SCENARIO(many_streams), SCENARIO(big_stack))
