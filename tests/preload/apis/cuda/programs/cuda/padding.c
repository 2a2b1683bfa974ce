/* A frame outlives its use, while a kernel's struct has its address in a word that is never read.
 * Once `fixed`, that word always has an address, and so the kernel does read the frame. */
#include "work.h"

static void launch_with(CUdeviceptr address, CUdeviceptr unset) {
    void *arguments[] = {&(uint32_t){1}, &address, (CUdeviceptr[]){1, unset, 0}};
    OK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL));
}

static void lingering(void) {
    context = use_device(0);
    kernel = load_kernel(&kernels);
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(cuMemAlloc(&scratch, MIB));
    for (int i = 0; i < ROUNDS; i++) {
        CUdeviceptr frame = 0;
        CUdeviceptr result = 0;
        OK(cuMemAlloc(&frame, 16 * MIB));
        launch_with(frame, is_fixed ? scratch : 7);
        OK(cuMemAlloc(&result, 32 * MIB));
        launch_with(result, frame);
        OK(cuMemFree(result));
        OK(cuMemFree(frame));
    }
    finish();
}

RUN_SCENARIOS(SCENARIO(lingering))
