/* Usage: cuda_growth exit|reset|work
 * Allocates in a tight loop, and then ends, resets the device, or goes on to other work. */
#include <cuda_runtime_api.h>
#include <string.h>

int main(int argc, char **argv) {
    if (argc != 2 || cudaFree(NULL) != cudaSuccess)
        return 1;
    void *block = NULL;
    for (int i = 0; i < 200; i++) {
        if (cudaMalloc(&block, 1 << 20) != cudaSuccess) /* @block */
            return 1;
    }
    if (strcmp(argv[1], "reset") == 0)
        return cudaDeviceReset() != cudaSuccess;
    for (int i = 0; i < 100 && strcmp(argv[1], "work") == 0; i++) {
        void *temporary = NULL;
        if (cudaMalloc(&temporary, 1 << 20) != cudaSuccess || cudaFree(temporary) != cudaSuccess)
            return 1;
    }
    return 0;
}
