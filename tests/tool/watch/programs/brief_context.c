/* Has its peak of blocks in one context, and then makes a larger context and dies before the next
 * sample. It tells the stand-in for NVML what they take. */
#include <cuda.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static CUcontext make_context(const char *path, int mebibytes) {
    CUcontext context = NULL;
    FILE *processes = fopen(path, "w");
    if (!processes || fprintf(processes, "%d %d\n", getpid(), mebibytes << 20) < 0 ||
        fclose(processes) || cuCtxCreate(&context, NULL, 0, 0) || unlink(path))
        exit(1);
    return context;
}

int main(void) {
    const char *path = getenv("STANDIN_NVML_PROCESSES");
    if (!path || cuInit(0))
        return 1;
    CUcontext first = make_context(path, 300);
    CUdeviceptr block = 0;
    if (cuMemAlloc(&block, 2 << 20) || cuMemFree(block) || cuCtxDestroy(first))
        return 1;
    make_context(path, 500);
    return raise(SIGKILL);
}
