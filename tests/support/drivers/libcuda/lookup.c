/* Finding a call by name and version, and naming an error. */
#include "driver.h"

#include <dlfcn.h>
#include <stdio.h>

#ifdef __aarch64__
#define DLSYM_VERSION "GLIBC_2.17"
#else
#define DLSYM_VERSION "GLIBC_2.2.5"
#endif

enum { NAME_BYTES = 96 };

/* The calls whose name stands for more than one symbol, or that came late; oldest first. A call
 * that is not listed is exported under its own name. */
static const struct variant {
    const char *name, *suffix;
    int since;
} variants[] = {
    {"cuArray3DCreate", "_v2", 3020},
    {"cuArrayCreate", "_v2", 3020},
    {"cuCtxCreate", "_v2", 3020},
    {"cuCtxCreate", "_v3", 11040},
    {"cuCtxCreate", "_v4", 12050},
    {"cuCtxDestroy", "_v2", 4000},
    {"cuCtxGetDevice", "", 2000},
    {"cuCtxGetDevice", "_v2", 13000},
    {"cuCtxPopCurrent", "_v2", 4000},
    {"cuCtxPushCurrent", "_v2", 4000},
    {"cuCtxSynchronize", "", 2000},
    {"cuCtxSynchronize", "_v2", 13000},
    {"cuDeviceGetUuid", "", 9020},
    {"cuDeviceGetUuid", "_v2", 11040},
    {"cuDevicePrimaryCtxRelease", "_v2", 11000},
    {"cuDevicePrimaryCtxReset", "_v2", 11000},
    {"cuDeviceTotalMem", "_v2", 3020},
    {"cuEventDestroy", "_v2", 4000},
    {"cuGetProcAddress", "", 11030},
    {"cuGetProcAddress", "_v2", 12000},
    {"cuGraphAddNode", "_v2", 12030},
    {"cuGraphExecUpdate", "_v2", 12000},
    {"cuGraphInstantiate", "_v2", 11000},
    {"cuIpcOpenMemHandle", "_v2", 11000},
    {"cuLinkCreate", "_v2", 6050},
    {"cuMemAlloc", "", 2000},
    {"cuMemAlloc", "_v2", 3020},
    {"cuMemAllocAsync", "", 11020},
    {"cuMemAllocHost", "_v2", 3020},
    {"cuMemAllocPitch", "_v2", 3020},
    {"cuMemFree", "", 2000},
    {"cuMemFree", "_v2", 3020},
    {"cuMemGetAddressRange", "_v2", 3020},
    {"cuMemGetInfo", "_v2", 3020},
    {"cuMemHostRegister", "_v2", 6050},
    {"cuMemcpyBatchAsync", "", 12080},
    {"cuMemcpyBatchAsync", "_v2", 13000},
    {"cuStreamBeginCapture", "_v2", 10010},
    {"cuStreamDestroy", "_v2", 4000},
};

/* NULL when the call is newer than `version`. */
static const char *suffix_of(const char *name, int version) {
    const char *suffix = NULL;
    bool is_listed = false;
    for (size_t i = 0; i < sizeof variants / sizeof *variants; i++) {
        if (strcmp(variants[i].name, name) != 0)
            continue;
        is_listed = true;
        if (variants[i].since <= version)
            suffix = variants[i].suffix;
    }
    return is_listed ? suffix : "";
}

/* With dlvsym, as a real driver's look-up does not pass through a preloaded dlsym. */
static void *own_symbol(const char *name, const char *suffix, const char *ending) {
    char symbol[NAME_BYTES];
    snprintf(symbol, sizeof symbol, "%s%s%s", name, suffix, ending);
    void *self = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void *(*find)(void *, const char *) = dlvsym(RTLD_DEFAULT, "dlsym", DLSYM_VERSION);
    void *function = find(self, symbol);
    dlclose(self);
    return function;
}

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status) {
    NEED(name && function && version <= CUDA_VERSION, INVALID_VALUE);
    const char *suffix = suffix_of(name, version);
    *function = NULL;
    if (suffix && flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
        *function = own_symbol(name, suffix, "_ptsz");
    if (suffix && !*function && !strchr(name, '_'))
        *function = own_symbol(name, suffix, "");
    if (status && *function)
        *status = CU_GET_PROC_ADDRESS_SUCCESS;
    else if (status)
        *status = suffix ? CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND
                         : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags) {
    TRY(cuGetProcAddress_v2(name, function, version, flags, NULL));
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuDriverGetVersion(int *version) {
    *version = CUDA_VERSION;
    return CUDA_SUCCESS;
}

#define NAMED(error)    \
    case error:         \
        *name = #error; \
        return CUDA_SUCCESS

CUresult cuGetErrorName(CUresult error, const char **name) {
    switch (error) {
        NAMED(CUDA_SUCCESS);
        NAMED(CUDA_ERROR_INVALID_VALUE);
        NAMED(CUDA_ERROR_OUT_OF_MEMORY);
        NAMED(CUDA_ERROR_NOT_INITIALIZED);
        NAMED(CUDA_ERROR_DEINITIALIZED);
        NAMED(CUDA_ERROR_INVALID_DEVICE);
        NAMED(CUDA_ERROR_INVALID_CONTEXT);
        NAMED(CUDA_ERROR_INVALID_HANDLE);
        NAMED(CUDA_ERROR_CONTEXT_IS_DESTROYED);
        NAMED(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
        NAMED(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    default:
        *name = NULL;
        return CUDA_ERROR_INVALID_VALUE;
    }
}
