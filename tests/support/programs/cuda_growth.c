/* Usage: cuda_growth exit|reset|work
 * Allocates in a tight loop, and then ends, resets the device, or works without a call. */
#include <cuda_runtime_api.h>
#include <string.h>
#include <time.h>

int main(int argc, char **argv) {
    if (argc != 2 || cudaFree(NULL) != cudaSuccess)
        return 1;
    for (int i = 0; i < 200; i++) {
        void *block = NULL;
        if (cudaMalloc(&block, 1 << 20) != cudaSuccess) /* @block */
            return 1;
    }
    if (strcmp(argv[1], "reset") == 0)
        return cudaDeviceReset() != cudaSuccess;
    clock_t end = strcmp(argv[1], "work") == 0 ? 2 * clock() + CLOCKS_PER_SEC / 2 : 0;
    while (clock() < end) {
    }
    return 0;
}
