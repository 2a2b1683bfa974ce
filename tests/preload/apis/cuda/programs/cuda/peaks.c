/* Large blocks, around the moments that a report accounts for. */
#include "work.h"

enum { PEAKS = 4, LONG_WORK = 40000 };

/* Each peak is much higher than the last, and comes after the timeline of that one has closed. */
static void one_after_another(void) {
    start();
    for (size_t size = 16 * MIB; size < 16 * MIB << PEAKS; size *= 2) {
        CUdeviceptr block = 0;
        OK(cuMemAlloc(&block, size)); /* @block */
        launch(block);
        OK(cuMemFree(block));
        for (int i = 0; i < LONG_WORK; i++)
            launch(scratch);
    }
    finish();
}

static void released_before_the_failure(void) {
    start();
    CUdeviceptr kept = 0;
    CUdeviceptr gone = 0;
    OK(cuMemAlloc(&kept, 16 * MIB));
    OK(cuMemAlloc(&gone, 32 * MIB));
    OK(cuMemFree(gone));
    if (cuMemAlloc(&gone, MIB << 20) != CUDA_ERROR_OUT_OF_MEMORY)
        abort();
    OK(cuMemFree(kept));
    OK(cuMemFree(scratch));
    exit(1);
}

RUN_SCENARIOS(SCENARIO(one_after_another), SCENARIO(released_before_the_failure))
