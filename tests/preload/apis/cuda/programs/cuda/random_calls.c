/* Makes random calls, many of them wrong, and prints the bytes that the stand-in driver itself
 * counts as in use on each device. Stale handles are kept, so that the wrong calls often hit a
 * handle that has been given out again. The seed is $SEED. */
#include "scenario.h"

#define PAGE (2 * MIB)

enum { SLOTS = 12, DEVICES = 2, STEPS = 3000, LONG_WORK = 33000 };

static CUdeviceptr blocks[SLOTS], range;
static CUmemGenericAllocationHandle physical[SLOTS];
static CUcontext contexts[DEVICES];

static int below(int limit) {
    return (int)(random() % limit);
}

static void use_any_context(void) {
    int device = below(DEVICES);
    OK(cuCtxSetCurrent(NULL));
    if (below(2))
        use_device(device);
    else if (contexts[device])
        OK(cuCtxSetCurrent(contexts[device]));
    else
        OK(cuCtxCreate(&contexts[device], NULL, 0, device));
}

static void end_a_context(void) {
    int device = below(DEVICES);
    if (contexts[device] && below(2)) {
        OK(cuCtxDestroy(contexts[device]));
        contexts[device] = NULL;
    } else {
        OK(cuDevicePrimaryCtxReset(device));
    }
    use_any_context();
}

/* Some are ever larger, so that peak follows peak. */
static void call_on_blocks(CUdeviceptr *block, int step) {
    size_t bytes = (1 + (size_t)below(5000)) * (below(8) ? 1 : 16 * (size_t)step + 1);
    int choice = below(5);
    if (choice == 0)
        cuMemAlloc(block, bytes);
    else if (choice == 1)
        cuMemAllocAsync(block, bytes, NULL);
    else if (choice == 2)
        cuMemFree(*block);
    else if (choice == 3)
        cuMemFreeAsync(*block, NULL);
    else
        cuMemFreeHost((void *)*block);
}

static void call_on_pages(CUmemGenericAllocationHandle *memory, CUdeviceptr page) {
    CUmemAllocationProp properties = on_device;
    properties.location.id = below(DEVICES);
    int choice = below(6);
    if (choice == 0)
        cuMemCreate(memory, PAGE, &properties, 0);
    else if (choice == 1)
        cuMemMap(page, PAGE, 0, *memory, 0);
    else if (choice == 2)
        cuMemUnmap(page, PAGE);
    else if (choice == 3)
        cuMemRetainAllocationHandle(memory, (void *)page);
    else
        cuMemRelease(*memory);
}

static size_t bytes_in_use(CUdevice device) {
    size_t free_bytes, total;
    CUmemoryPool pool;
    cuuint64_t reserved, used;
    use_device(device);
    OK(cuMemGetInfo(&free_bytes, &total));
    OK(cuDeviceGetMemPool(&pool, device));
    OK(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &reserved));
    OK(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &used));
    return total - free_bytes - reserved + used;
}

static void at_random(void) {
    const char *seed = getenv("SEED");
    srandom(seed ? atoi(seed) : 0);
    use_device(0);
    OK(cuMemAddressReserve(&range, SLOTS * PAGE, 0, 0, 0));
    for (int step = 0; step < STEPS; step++) {
        int choice = below(100);
        for (int i = 0; step % (STEPS / 6) == 0 && i < LONG_WORK; i++)
            cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
        if (choice < 1)
            end_a_context();
        else if (choice < 10)
            use_any_context();
        else if (choice < 55)
            call_on_blocks(&blocks[below(SLOTS)], step);
        else
            call_on_pages(&physical[below(SLOTS)], range + below(SLOTS) * PAGE);
    }
    for (CUdevice device = 0; device < DEVICES; device++)
        printf("%zu\n", bytes_in_use(device));
}

RUN_SCENARIOS(SCENARIO(at_random))
