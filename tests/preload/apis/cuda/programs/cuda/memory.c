/* Each kind of memory, through the driver API. */
#include "scenario.h"

#include <unistd.h>

static void device(void) {
    use_device(0);
    CUdeviceptr block, pitched, managed;
    for (int i = 0; i < 3; i++) {
        OK(cuMemAlloc(&block, 1000)); // @block
        IF_FIXED(cuMemFree(block));
    }
    size_t pitch;
    OK(cuMemAllocPitch(&pitched, &pitch, 1000, 10, 4)); // @pitched
    EXPECT(pitch, 1024);
    OK(cuMemAllocManaged(&managed, 3000, CU_MEM_ATTACH_GLOBAL)); // @managed
    IF_FIXED(cuMemFree(pitched));
    IF_FIXED(cuMemFree(managed));
}

static void host(void) {
    static char own[8192] __attribute__((aligned(4096)));
    use_device(0);
    void *pinned, *mapped;
    OK(cuMemAllocHost(&pinned, 4000));                            // @pinned
    OK(cuMemHostAlloc(&mapped, 5000, CU_MEMHOSTALLOC_DEVICEMAP)); // @mapped
    OK(cuMemHostRegister(own, sizeof own, 0));                    // @registered
    IF_FIXED(cuMemFreeHost(pinned));
    IF_FIXED(cuMemFreeHost(mapped));
    IF_FIXED(cuMemHostUnregister(own));
}

static void stream_ordered(void) {
    use_device(0);
    CUmemoryPool pool;
    CUdeviceptr ordered, pooled;
    OK(cuMemPoolCreate(&pool, &pool_on_device));            // @pool
    OK(cuMemAllocAsync(&ordered, 6000, NULL));              // @ordered
    OK(cuMemAllocFromPoolAsync(&pooled, 7000, pool, NULL)); // @pooled
    IF_FIXED(cuMemFreeAsync(ordered, NULL));
    IF_FIXED(cuMemFreeAsync(pooled, NULL));
    IF_FIXED(cuMemPoolDestroy(pool));
    OK(cuStreamSynchronize(NULL));
}

static void either_free(void) {
    use_device(0);
    CUdeviceptr plain, ordered;
    OK(cuMemAlloc(&plain, 100));              // @freed_async
    OK(cuMemAllocAsync(&ordered, 200, NULL)); // @freed_at_once
    OK(cuStreamSynchronize(NULL));
    IF_FIXED(cuMemFreeAsync(plain, NULL));
    IF_FIXED(cuMemFree(ordered));
}

static void arrays(void) {
    use_device(0);
    const CUDA_ARRAY_DESCRIPTOR row_shape = {100, 0, CU_AD_FORMAT_HALF, 2};
    const CUDA_ARRAY_DESCRIPTOR plane_shape = {64, 32, CU_AD_FORMAT_FLOAT, 4};
    const CUDA_ARRAY3D_DESCRIPTOR box = {16, 8, 4, CU_AD_FORMAT_UNSIGNED_INT8, 1, 0};
    const CUDA_ARRAY3D_DESCRIPTOR stack = {16, 8, 4, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_LAYERED};
    CUarray row, plane, volume;
    CUmipmappedArray mipmap, layers;
    OK(cuArrayCreate(&row, &row_shape));            // @row
    OK(cuArrayCreate(&plane, &plane_shape));        // @plane
    OK(cuArray3DCreate(&volume, &box));             // @volume
    OK(cuMipmappedArrayCreate(&mipmap, &box, 5));   // @mipmap
    OK(cuMipmappedArrayCreate(&layers, &stack, 2)); // @layers
    IF_FIXED(cuArrayDestroy(row));
    IF_FIXED(cuArrayDestroy(plane));
    IF_FIXED(cuArrayDestroy(volume));
    IF_FIXED(cuMipmappedArrayDestroy(mipmap));
    IF_FIXED(cuMipmappedArrayDestroy(layers));
}

/* The second block gets the address of the first. */
static void reused_address(void) {
    use_device(0);
    CUdeviceptr first, second;
    OK(cuMemAlloc(&first, 300));
    OK(cuMemFree(first));
    OK(cuMemAlloc(&second, 400)); // @reused
    EXPECT(second, first);
    IF_FIXED(cuMemFree(second));
}

static void nothing(void) {
    use_device(0);
    CUdeviceptr block = 0;
    EXPECT(cuMemAlloc(&block, 0), CUDA_ERROR_INVALID_VALUE);
    EXPECT(cuMemAlloc(NULL, 100), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemAllocAsync(&block, 0, NULL));
    EXPECT(block, 0);
    OK(cuMemFreeAsync(0, NULL));
    OK(cuMemFree(0));
    OK(cuMemFreeHost(NULL));
}

/* Prints how many threads the device can hold, each of which gets a stack. */
static void held_by_the_driver(void) {
    use_device(0);
    CUdeviceptr block;
    int processors, threads;
    OK(cuDeviceGetAttribute(&processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
    OK(cuDeviceGetAttribute(&threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 0));
    printf("%d\n", processors * threads);
    OK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 2048));
    OK(cuMemAllocAsync(&block, MIB, NULL));
    usleep(50000); /* the recorder polls at intervals */
    OK(cuCtxSynchronize());
}

static CUmemoryPool default_pool(CUmemLocationType place, CUmemAllocationType type) {
    CUmemoryPool pool = NULL;
    OK(cuMemGetDefaultMemPool(&pool, &(CUmemLocation){place, 0}, type));
    return pool;
}

static void pools_off_the_device(void) {
    use_device(0);
    CUmemoryPool host = default_pool(CU_MEM_LOCATION_TYPE_HOST, CU_MEM_ALLOCATION_TYPE_PINNED);
    CUmemoryPool managed =
        default_pool(CU_MEM_LOCATION_TYPE_DEVICE, CU_MEM_ALLOCATION_TYPE_MANAGED);
    CUdeviceptr blocks[2];
    OK(cuMemAllocFromPoolAsync(&blocks[0], 1000, host, NULL));    // @from_host_pool
    OK(cuMemAllocFromPoolAsync(&blocks[1], 2000, managed, NULL)); // @from_managed_pool
    IF_FIXED(cuMemFreeAsync(blocks[0], NULL));
    IF_FIXED(cuMemFreeAsync(blocks[1], NULL));
    OK(cuStreamSynchronize(NULL));
}

RUN_SCENARIOS(SCENARIO(pools_off_the_device), SCENARIO(device), SCENARIO(host),
              SCENARIO(stream_ordered), SCENARIO(either_free), SCENARIO(arrays),
              SCENARIO(reused_address), SCENARIO(nothing), SCENARIO(held_by_the_driver))
