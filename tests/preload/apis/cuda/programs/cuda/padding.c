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

/* The frame lies across a multiple of 4 GiB, and a later launch has an address of it with a small
 * number in the lower half. Once `fixed`, that is an ordinary address. */
static void half_written(void) {
    start();
    CUdeviceptr frame = 0;
    CUdeviceptr result = 0;
    OK(cuMemAlloc(&frame, 4100 * MIB));
    launch(frame);
    OK(cuMemAlloc(&result, 512 * MIB));
    launch(result);
    launch((frame | UINT32_MAX) + (is_fixed ? MIB : 2));
    OK(cuMemFree(result));
    OK(cuMemFree(frame));
    finish();
}

enum { UNSET_WORDS = 384, KEPT = 600 };
static const char large_code[] =
    ".version 8.0\n.target sm_75\n.address_size 64\n"
    ".visible .entry sizes_8_3072(.param .u64 pointer, .param .align 8 .b8 rest[3072]) { ret; }\n";
static CUfunction large_kernel;

/* The struct is whatever earlier calls have left on the stack. */
__attribute__((noinline)) static void launch_unset(CUdeviceptr address) {
    uint64_t unset[UNSET_WORDS];
    __asm__ volatile("" : "=m"(unset));
    OK(cuLaunchKernel(large_kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&address, unset},
                      NULL));
}

/* One line makes a temporary and a block that is kept, and none is used after its round. */
static void left_on_the_stack(void) {
    start();
    CUmodule module = NULL;
    OK(cuModuleLoadData(&module, large_code));
    OK(cuModuleGetFunction(&large_kernel, module, "sizes_8_3072"));
    for (int i = 0; i < 2 * KEPT; i++) {
        CUdeviceptr block = 0;
        OK(cuMemAlloc(&block, MIB)); /* @kept */
        launch(block);
        launch(scratch);
        launch_unset(block);
        if (i % 2)
            OK(cuMemFree(block));
    }
    OK(cuCtxSynchronize());
    OK(cuModuleUnload(module));
    finish();
}

RUN_SCENARIOS(SCENARIO(lingering), SCENARIO(half_written), SCENARIO(left_on_the_stack))
