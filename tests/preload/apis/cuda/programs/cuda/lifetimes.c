/* What ends with a context and what outlives it; devices, threads, and the end of the process. */
#include "scenario.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

/* What belongs to no context. */
static struct {
    CUdeviceptr ordered;
    CUmemGenericAllocationHandle physical;
    CUlibrary library;
} lasting;

static void fill_context(void) {
    static char own[4096] __attribute__((aligned(4096)));
    const CUDA_ARRAY_DESCRIPTOR shape = {8, 8, CU_AD_FORMAT_FLOAT, 1};
    CUdeviceptr block;
    void *pinned;
    CUarray array;
    CUstream stream;
    CUevent event;
    CUmodule module;
    OK(cuMemAlloc(&block, 1000)); // @owned
    OK(cuMemAllocManaged(&block, 1000, CU_MEM_ATTACH_GLOBAL));
    OK(cuMemAllocHost(&pinned, 1000));
    OK(cuMemHostRegister(own, sizeof own, 0));
    OK(cuArrayCreate(&array, &shape));
    OK(cuStreamCreate(&stream, 0));
    OK(cuEventCreate(&event, 0));
    OK(cuModuleLoadData(&module, empty_kernel));

    CUlibrary *library = &lasting.library;
    OK(cuMemAllocAsync(&lasting.ordered, 2000, NULL));                          // @ordered
    OK(cuMemCreate(&lasting.physical, 2 * MIB, &on_device, 0));                 // @physical
    OK(cuLibraryLoadData(library, empty_kernel, NULL, NULL, 0, NULL, NULL, 0)); // @library
    OK(cuStreamSynchronize(NULL));
}

static void release_the_lasting(void) {
    IF_FIXED(cuMemFree(lasting.ordered));
    IF_FIXED(cuMemRelease(lasting.physical));
    IF_FIXED(cuLibraryUnload(lasting.library));
}

static void destroyed_context(void) {
    use_device(0);
    CUdeviceptr bystander;
    CUcontext context;
    OK(cuMemAlloc(&bystander, 3000)); // @of_the_primary
    OK(cuCtxCreate(&context, NULL, 0, 0));
    fill_context();
    OK(cuCtxDestroy(context));
    IF_FIXED(cuMemFree(bystander));
    release_the_lasting();
}

static void reset(void) {
    OK(cuInit(0));
    CUdeviceptr bystander, later;
    CUcontext context;
    OK(cuCtxCreate(&context, NULL, 0, 0)); // @other_context
    OK(cuMemAlloc(&bystander, 3000));      // @of_the_other
    use_device(0);
    fill_context();
    OK(cuDevicePrimaryCtxReset(0));
    use_device(0);
    OK(cuMemAlloc(&later, 4000)); // @after_reset
    IF_FIXED(cuMemFree(later));
    release_the_lasting();
    IF_FIXED(cuCtxDestroy(context));
}

static void primary_holders(void) {
    CUdeviceptr block;
    use_device(0);
    use_device(0);
    OK(cuMemAlloc(&block, 5000)); // @still_held
    OK(cuDevicePrimaryCtxRelease(0));
    IF_FIXED(cuDevicePrimaryCtxRelease(0));
}

static void destroyed_pool(void) {
    use_device(0);
    CUmemoryPool pool;
    CUstream stream;
    CUdeviceptr block;
    OK(cuMemPoolCreate(&pool, &pool_on_device));
    OK(cuStreamCreate(&stream, 0));
    OK(cuMemAllocFromPoolAsync(&block, 6000, pool, stream)); // @outlives_pool
    OK(cuStreamSynchronize(stream));
    OK(cuStreamDestroy(stream));
    OK(cuMemPoolDestroy(pool));
    IF_FIXED(cuMemFree(block));
}

static void two_devices(void) {
    int count;
    OK(cuInit(0));
    OK(cuDeviceGetCount(&count));
    if (count < 2)
        skip("needs two devices");
    CUdeviceptr block;
    use_device(1);
    OK(cuMemAlloc(&block, 1));
    use_device(0);
    OK(cuMemAlloc(&block, 100)); // @on_first
    OK(cuDevicePrimaryCtxReset(1));

    CUmemGenericAllocationHandle memory;
    CUmemAllocationProp on_second = on_device;
    on_second.location.id = 1;
    OK(cuMemCreate(&memory, 2 * MIB, &on_second, 0)); // @placed_on_second
    use_device(1);
    OK(cuMemAlloc(&block, 200)); // @on_second
}

enum { THREADS = 4, ROUNDS = 2000 };

/* Each address is freed by one thread and given to another at once. */
static void *work(void *context) {
    CUdeviceptr block;
    CUevent event;
    OK(cuCtxSetCurrent(context));
    for (int i = 0; i < ROUNDS; i++) {
        OK(cuMemAllocAsync(&block, 64, NULL)); // @busy
        OK(cuEventCreate(&event, 0));
        OK(cuMemFreeAsync(block, NULL));
        OK(cuEventDestroy(event));
    }
    OK(cuMemAlloc(&block, 700)); // @by_worker
    return (void *)block;
}

static void threads(void) {
    CUcontext context = use_device(0);
    CUdeviceptr block;
    pthread_t workers[THREADS];
    OK(cuMemAlloc(&block, 50)); // @by_main
    for (int i = 0; i < THREADS; i++)
        OK(pthread_create(&workers[i], NULL, work, context));
    for (int i = 0; i < THREADS; i++) {
        void *left;
        OK(pthread_join(workers[i], &left));
        IF_FIXED(cuMemFree((CUdeviceptr)left));
    }
    IF_FIXED(cuMemFree(block));
}

static void forked_child(void) {
    use_device(0);
    CUdeviceptr block;
    OK(cuMemAlloc(&block, 800)); // @before_fork
    if (fork() == 0)
        _exit(cuMemFree(block));
    int status;
    REQUIRE(wait(&status) > 0);
    EXPECT(WEXITSTATUS(status), CUDA_ERROR_NOT_INITIALIZED);
    IF_FIXED(cuMemFree(block));
}

static CUdeviceptr global_block;
static CUstream global_stream;

static void release_globals(void) {
    EXPECT(cuMemFree(global_block), CUDA_ERROR_DEINITIALIZED);
    EXPECT(cuStreamDestroy(global_stream), CUDA_ERROR_DEINITIALIZED);
}

/* As the destructor of a global does: the driver has shut down by then. */
static void released_at_exit(void) {
    atexit(release_globals);
    use_device(0);
    OK(cuMemAlloc(&global_block, 900));
    OK(cuStreamCreate(&global_stream, 0));
}

static CUcontext global_context;

static void end_global_context(void) {
    EXPECT(cuCtxDestroy(global_context), CUDA_ERROR_DEINITIALIZED);
    EXPECT(cuDevicePrimaryCtxReset(0), CUDA_ERROR_DEINITIALIZED);
}

static void contexts_ended_at_exit(void) {
    atexit(end_global_context);
    use_device(0);
    OK(cuMemAlloc(&global_block, 900));
    OK(cuCtxCreate(&global_context, NULL, 0, 0));
    OK(cuMemAlloc(&global_block, 900));
}

RUN_SCENARIOS(SCENARIO(destroyed_context), SCENARIO(reset), SCENARIO(primary_holders),
              SCENARIO(destroyed_pool), SCENARIO(two_devices), SCENARIO(threads),
              SCENARIO(forked_child), SCENARIO(released_at_exit), SCENARIO(contexts_ended_at_exit))
