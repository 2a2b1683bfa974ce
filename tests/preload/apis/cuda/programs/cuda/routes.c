/* The ways in which a program that is not linked with the driver finds its calls. */
#include "scenario.h"

#include <cudaTypedefs.h>
#include <dlfcn.h>

typedef CUresult create_with_3(CUcontext *, unsigned, CUdevice);
typedef CUresult create_with_5(CUcontext *, CUexecAffinityParam *, int, unsigned, CUdevice);
typedef CUresult find_with_4(const char *, void **, int, cuuint64_t);

#define CALL(name, ...) ((__typeof__(&name))find(#name, CUDA_VERSION, 0))(__VA_ARGS__) // NOLINT

static void *driver;
static PFN_cuGetProcAddress_v12000 get_address;

static void *find(const char *name, int version, cuuint64_t flags) {
    void *function = NULL;
    OK(get_address(name, &function, version, flags, NULL));
    return function;
}

static void open_driver(int scope) {
    driver = dlopen("libcuda.so.1", RTLD_NOW | scope);
    get_address = dlsym(driver, "cuGetProcAddress_v2");
    CUcontext context;
    OK(CALL(cuInit, 0));
    OK(CALL(cuDevicePrimaryCtxRetain, &context, 0));
    OK(CALL(cuCtxSetCurrent, context));
}

/* Makes two blocks and frees one of them. */
static void use(PFN_cuMemAlloc_v3020 allocate, PFN_cuMemFree_v3020 release) {
    CUdeviceptr blocks[2];
    for (int i = 0; i < 2; i++)
        OK(allocate(&blocks[i], 1000));
    OK(release(blocks[0]));
    IF_FIXED(release(blocks[1]));
}

static void by_dlsym(void *handle) {
    use(dlsym(handle, "cuMemAlloc_v2"), dlsym(handle, "cuMemFree_v2"));
}

static void by_new_form(PFN_cuGetProcAddress_v12000 look_up, cuuint64_t flags) {
    void *allocate, *release;
    OK(look_up("cuMemAlloc", &allocate, 3020, flags, NULL));
    OK(look_up("cuMemFree", &release, CUDA_VERSION, flags, NULL));
    use(allocate, release);
}

static void by_old_form(find_with_4 *look_up) {
    void *allocate, *release;
    OK(look_up("cuMemAlloc", &allocate, 11030, 0));
    OK(look_up("cuMemFree", &release, 11030, 0));
    use(allocate, release);
}

static void local_scope(void) {
    open_driver(RTLD_LOCAL);
    by_dlsym(driver);                                                        // @handle
    by_new_form(get_address, CU_GET_PROC_ADDRESS_DEFAULT);                   // @new_form
    by_new_form(get_address, CU_GET_PROC_ADDRESS_LEGACY_STREAM);             // @legacy
    by_new_form(get_address, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM); // @per_thread
    by_old_form(dlsym(driver, "cuGetProcAddress"));                          // @old_form
    by_new_form(find("cuGetProcAddress", 12000, 0), 0);                      // @new_by_itself
    by_old_form(find("cuGetProcAddress", 11030, 0));                         // @old_by_itself
    use(dlsym(driver, "cuMemAlloc_v2"), find("cuMemFree", CUDA_VERSION, 0)); // @mixed
}

static void global_scope(void) {
    open_driver(RTLD_GLOBAL);
    by_dlsym(RTLD_DEFAULT); // @default
    by_dlsym(RTLD_NEXT);    // @next
}

/* One name, three signatures. */
static void versions(void) {
    open_driver(RTLD_LOCAL);
    create_with_3 *oldest = find("cuCtxCreate", 11030, 0);
    create_with_5 *middle = find("cuCtxCreate", 11040, 0);
    PFN_cuCtxCreate_v12050 newest = find("cuCtxCreate", 12050, 0);
    CUcontext contexts[3];
    OK(oldest(&contexts[0], 0, 0));          // @oldest
    OK(middle(&contexts[1], NULL, 0, 0, 0)); // @middle
    OK(newest(&contexts[2], NULL, 0, 0));    // @newest
    for (int i = 3; i-- > 0;)
        IF_FIXED(CALL(cuCtxDestroy, contexts[i]));
    REQUIRE(find("cuMemAlloc", 2000, 0) != find("cuMemAlloc", 3020, 0));
}

/* Stream 0 is the captured stream to one of the two forms, whichever was looked up last. */
static void both_default_streams(void) {
    open_driver(RTLD_LOCAL);
    const cuuint64_t flags = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    PFN_cuMemAllocAsync_v11020 per_thread = find("cuMemAllocAsync", CUDA_VERSION, flags);
    PFN_cuMemAllocAsync_v11020 legacy = find("cuMemAllocAsync", CUDA_VERSION, 0);
    CUdeviceptr block, captured;
    CUgraph graph;
    size_t nodes = 0;
    OK(legacy(&block, 2000, NULL)); // @on_legacy
    OK(CALL(cuStreamBeginCapture, CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(per_thread(&captured, 3000, NULL));
    OK(CALL(cuStreamEndCapture, CU_STREAM_PER_THREAD, &graph));
    OK(CALL(cuGraphGetNodes, graph, NULL, &nodes));
    EXPECT(nodes, 1);
    OK(CALL(cuGraphDestroy, graph));
    IF_FIXED(CALL(cuMemFree, block));
}

static void expect_missing(const char *name, int version, CUdriverProcAddressQueryResult reason) {
    void *function = &function;
    CUdriverProcAddressQueryResult status;
    OK(get_address(name, &function, version, 0, &status));
    EXPECT(function, NULL);
    EXPECT(status, reason);
}

static void missing(void) {
    EXPECT(dlsym(RTLD_DEFAULT, "cuMemAlloc_v2"), NULL);
    EXPECT(dlsym(RTLD_DEFAULT, "cudaMalloc"), NULL);
    open_driver(RTLD_LOCAL);
    EXPECT(dlsym(RTLD_DEFAULT, "cuMemAlloc_v2"), NULL);
    EXPECT(dlsym(driver, "cudaMalloc"), NULL);
    expect_missing("cuMemAllocAsync", 11010, CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
    expect_missing("cuMemAllocate", CUDA_VERSION, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    expect_missing("cuMemAlloc_v2", CUDA_VERSION, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    void *function;
    EXPECT(get_address("cuMemAlloc", &function, 99000, 0, NULL), CUDA_ERROR_INVALID_VALUE);
}

RUN_SCENARIOS(SCENARIO(local_scope), SCENARIO(global_scope), SCENARIO(versions),
              SCENARIO(both_default_streams), SCENARIO(missing))
