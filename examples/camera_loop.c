/* A camera loop that pins a new buffer for every frame.
 *
 *     nvcc -g camera_loop.c -o camera_loop
 *     LD_PRELOAD=libgpuleak.so ./camera_loop leak|free|reuse [FRAMES]
 *
 * `leak` never frees a buffer, `free` frees each after its frame, and `reuse` pins only one.
 * It stops after 600 frames by default, so that a forgotten run does not take the machine down.
 */
#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FRAME_BYTES = 1920 * 1080 * 4, FRAMES_PER_SECOND = 60 };

static void check(cudaError_t status) {
    if (status != cudaSuccess) {
        fprintf(stderr, "camera_loop: CUDA error %d\n", (int)status);
        exit(1);
    }
}

/* Stands for the camera: waits for a frame, and writes its first row. */
static void capture(void *frame, long number) {
    usleep(1000000 / FRAMES_PER_SECOND);
    memset(frame, (int)number, 1920 * 4);
    if (number % FRAMES_PER_SECOND == 0) {
        printf("frame %ld\n", number);
        fflush(stdout);
    }
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    bool frees = strcmp(mode, "free") == 0;
    bool reuses = strcmp(mode, "reuse") == 0;
    long frames = argc > 2 ? strtol(argv[2], NULL, 10) : 600;
    if ((!frees && !reuses && strcmp(mode, "leak") != 0) || frames < 1) {
        fputs("usage: camera_loop leak|free|reuse [FRAMES]\n", stderr);
        return 2;
    }

    void *frame = NULL;
    for (long number = 1; number <= frames; number++) {
        if (!reuses || !frame)
            check(cudaHostAlloc(&frame, FRAME_BYTES, cudaHostAllocMapped));
        capture(frame, number);
        if (frees)
            check(cudaFreeHost(frame));
    }
    if (reuses)
        check(cudaFreeHost(frame));
    return 0;
}
