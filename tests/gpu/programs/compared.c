/* Usage: compared killed|handles|hoard. The cases that docs/comparison.md tells of. */
#include <cuda_runtime_api.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 200, BYTES = 65536 };

static void check(cudaError_t status) {
    if (status != cudaSuccess)
        exit(99);
}

static void killed(void) {
    void *block = NULL;
    check(cudaMalloc(&block, BYTES)); /* @killed */
    raise(SIGKILL);
}

static void handles(void) {
    cudaStream_t stream = NULL;
    cudaEvent_t event = NULL;
    check(cudaStreamCreate(&stream)); /* @stream */
    check(cudaEventCreate(&event));   /* @event */
}

static void hoard(void) {
    void *blocks[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) {
        check(cudaMalloc(&blocks[i], BYTES));
        char first = 0;
        check(cudaMemcpy(&first, blocks[i], 1, cudaMemcpyDeviceToHost));
    }
    for (int i = 0; i < ROUNDS; i++)
        check(cudaFree(blocks[i]));
}

int main(int argc, char **argv) {
    if (argc != 2)
        return 2;
    if (strcmp(argv[1], "killed") == 0)
        killed();
    else if (strcmp(argv[1], "handles") == 0)
        handles();
    else
        hoard();
    return 0;
}
