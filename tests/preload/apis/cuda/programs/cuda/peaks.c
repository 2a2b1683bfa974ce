/* Each peak is much higher than the last, and comes after the timeline of that one has closed. */
#include "work.h"

enum { PEAKS = 4, LONG_WORK = 40000 };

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

RUN_SCENARIOS(SCENARIO(one_after_another))
