/* Calls that fail. Each must reach the driver, and give the program the driver's error. */
#include "scenario.h"

#include <pthread.h>

#define INVALID CUDA_ERROR_INVALID_VALUE

static void second_free(void) {
    use_device(0);
    CUdeviceptr block;
    OK(cuMemAlloc(&block, 100)); // @freed_twice
    OK(cuMemFree(block));
    IF_FAULTY(cuMemFree(block), INVALID); // @second_free
}

static void never_allocated(void) {
    use_device(0);
    for (int i = 0; i < 3; i++)
        IF_FAULTY(cuMemFree(0x1234500), INVALID); // @never_allocated
}

static void wrong_function(void) {
    use_device(0);
    void *pinned;
    OK(cuMemAllocHost(&pinned, 200));                   // @pinned
    IF_FAULTY(cuMemFree((CUdeviceptr)pinned), INVALID); // @wrong_function
    IF_FIXED(cuMemFreeHost(pinned));
}

static void host_free_of_device_memory(void) {
    use_device(0);
    CUdeviceptr block;
    OK(cuMemAlloc(&block, 300));                      // @on_device
    IF_FAULTY(cuMemFreeHost((void *)block), INVALID); // @host_free_of_device_memory
    IF_FIXED(cuMemFree(block));
}

static void free_of_registered_memory(void) {
    static char own[4096] __attribute__((aligned(4096)));
    use_device(0);
    OK(cuMemHostRegister(own, sizeof own, 0)); // @registered
    IF_FAULTY(cuMemFreeHost(own), INVALID);    // @free_of_registered_memory
    IF_FIXED(cuMemHostUnregister(own));
}

/* The default stream is that of the current context. cuMemFree needs none. */
static void *free_elsewhere(void *block) {
    IF_FAULTY(cuMemFreeAsync((CUdeviceptr)block, NULL), CUDA_ERROR_INVALID_CONTEXT); // @no_context
    IF_FIXED(cuMemFree((CUdeviceptr)block));
    return NULL;
}

static void no_context(void) {
    use_device(0);
    CUdeviceptr block;
    pthread_t thread;
    OK(cuMemAlloc(&block, 400)); // @handed_over
    OK(pthread_create(&thread, NULL, free_elsewhere, (void *)block));
    OK(pthread_join(thread, NULL));
}

/* That the thread has no context is not the cause here. */
static void second_free_without_context(void) {
    use_device(0);
    CUdeviceptr block;
    OK(cuMemAlloc(&block, 500)); // @freed_elsewhere
    OK(cuCtxSetCurrent(NULL));
    OK(cuMemFree(block));
    IF_FAULTY(cuMemFree(block), INVALID); // @second_free_without_context
}

static void rejected(void) {
    use_device(0);
    CUdeviceptr range;
    OK(cuMemAddressReserve(&range, 4 * MIB, 0, 0, 0));    // @range
    IF_FAULTY(cuMemAddressFree(range, 2 * MIB), INVALID); // @rejected
    IF_FIXED(cuMemAddressFree(range, 4 * MIB));
}

static void out_of_memory(void) {
    use_device(0);
    CUdeviceptr held, huge;
    OK(cuMemAlloc(&held, 8 * MIB)); // @holder
    for (int i = 0; i < 50; i++)
        EXPECT(cuMemAlloc(&huge, MIB * MIB), CUDA_ERROR_OUT_OF_MEMORY); // @too_much
    OK(cuMemFree(held));
}

RUN_SCENARIOS(SCENARIO(second_free), SCENARIO(never_allocated), SCENARIO(wrong_function),
              SCENARIO(host_free_of_device_memory), SCENARIO(free_of_registered_memory),
              SCENARIO(no_context), SCENARIO(second_free_without_context), SCENARIO(rejected),
              SCENARIO(out_of_memory))
