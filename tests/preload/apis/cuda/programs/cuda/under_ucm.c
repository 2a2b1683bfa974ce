/* Allocates by three routes while libucm has patched the driver, and prints what its hooks saw. */
#include "scenario.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>

void ucm_install(void);
extern int ucm_allocations, ucm_frees;

static void three_routes(void) {
    ucm_install();
    void *block;
    CUdeviceptr linked, found;
    __typeof__(&cuMemAlloc) allocate = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemAlloc_v2");
    OK(cudaMalloc(&block, 100));  // @runtime
    OK(cuMemAlloc(&linked, 200)); // @linked
    OK(allocate(&found, 400));    // @found
    IF_FIXED(cudaFree(block));
    IF_FIXED(cuMemFree(linked));
    IF_FIXED(cuMemFree(found));
    printf("%d allocations, %d frees\n", ucm_allocations, ucm_frees);
}

RUN_SCENARIOS(SCENARIO(three_routes))
