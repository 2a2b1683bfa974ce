/* A stand-in for the CUDA runtime, static or shared. It reaches the driver as the real one does:
 * dlopen, dlsym for cuGetProcAddress, that function's own look-up of itself, and then every call by
 * name and version. It retains a device's primary context at first use, loads a library of its own,
 * and gives both back from an exit handler. */
#include <cuda.h>
#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

#define DRIVER_CALLS(X)                   \
    X(cuInit, 2000)                       \
    X(cuDeviceGetCount, 2000)             \
    X(cuDevicePrimaryCtxRetain, 7000)     \
    X(cuDevicePrimaryCtxRelease, 11000)   \
    X(cuDevicePrimaryCtxReset, 11000)     \
    X(cuCtxGetCurrent, 4000)              \
    X(cuCtxSetCurrent, 4000)              \
    X(cuCtxSynchronize, 2000)             \
    X(cuLibraryLoadData, 12000)           \
    X(cuLibraryUnload, 12000)             \
    X(cuMemGetInfo, 3020)                 \
    X(cuMemAlloc, 3020)                   \
    X(cuMemAllocPitch, 3020)              \
    X(cuMemAllocManaged, 6000)            \
    X(cuMemFree, 3020)                    \
    X(cuMemHostAlloc, 2020)               \
    X(cuMemFreeHost, 2000)                \
    X(cuMemHostRegister, 6050)            \
    X(cuMemHostUnregister, 4000)          \
    X(cuMemAllocAsync, 11020)             \
    X(cuMemFreeAsync, 11020)              \
    X(cuArray3DCreate, 3020)              \
    X(cuArrayDestroy, 2000)               \
    X(cuStreamCreate, 2000)               \
    X(cuStreamDestroy, 4000)              \
    X(cuStreamSynchronize, 2000)          \
    X(cuStreamBeginCapture, 10010)        \
    X(cuStreamEndCapture, 10000)          \
    X(cuEventCreate, 2000)                \
    X(cuEventDestroy, 4000)               \
    X(cuGraphInstantiateWithFlags, 11040) \
    X(cuGraphLaunch, 10000)               \
    X(cuGraphExecDestroy, 10000)          \
    X(cuGraphDestroy, 10000)

#define AS_FIELD(name, version) PFN_##name##_v##version name;
#define AS_LOOKUP(name, version) find(#name, (void **)&driver.name, version, 0, NULL);

/* The two sets of error numbers agree in all that the stand-in driver returns. */
#define FORWARD(call)                                    \
    do {                                                 \
        cudaError_t error = bind_context();              \
        return error ? error : (cudaError_t)driver.call; \
    } while (0)

enum { MAX_DEVICES = 8 };

static struct { DRIVER_CALLS(AS_FIELD) } driver;

/* As nvcc wraps a program's kernels. */
static const struct {
    int magic, version;
    const void *code, *more;
} fat_binary = {0x466243b1, 1, "", NULL};

static pthread_once_t started = PTHREAD_ONCE_INIT;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static cudaError_t life = cudaErrorInsufficientDriver;
static CUcontext primaries[MAX_DEVICES];
static bool is_reset[MAX_DEVICES];
static CUlibrary own_library;
static __thread int current_device;

static void unload(void) {
    life = cudaErrorCudartUnloading;
    driver.cuLibraryUnload(own_library);
    for (int device = 0; device < MAX_DEVICES; device++)
        if (primaries[device])
            driver.cuDevicePrimaryCtxRelease(device);
}

static void start(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return;
    PFN_cuGetProcAddress_v12000 find = dlsym(library, "cuGetProcAddress_v2");
    PFN_cuGetProcAddress_v11030 find_old;
    find("cuGetProcAddress", (void **)&find_old, 11030, 0, NULL);
    find_old("cuGetProcAddress", (void **)&find, 12000, 0);
    DRIVER_CALLS(AS_LOOKUP)
    life = (cudaError_t)driver.cuInit(0);
    driver.cuLibraryLoadData(&own_library, &fat_binary, NULL, NULL, 0, NULL, NULL, 0);
    atexit(unload);
}

static cudaError_t bind_primary(int device) {
    CUresult result = CUDA_SUCCESS;
    pthread_mutex_lock(&lock);
    if (is_reset[device] && primaries[device])
        driver.cuDevicePrimaryCtxRelease(device);
    if (is_reset[device] || !primaries[device])
        result = driver.cuDevicePrimaryCtxRetain(&primaries[device], device);
    is_reset[device] = false;
    pthread_mutex_unlock(&lock);
    return (cudaError_t)(result ? result : driver.cuCtxSetCurrent(primaries[device]));
}

static cudaError_t bind_context(void) {
    pthread_once(&started, start);
    if (life)
        return life;
    CUcontext context = NULL;
    driver.cuCtxGetCurrent(&context);
    return context ? cudaSuccess : bind_primary(current_device);
}

cudaError_t cudaGetDeviceCount(int *count) {
    pthread_once(&started, start);
    return life ? life : (cudaError_t)driver.cuDeviceGetCount(count);
}

cudaError_t cudaSetDevice(int device) {
    int count;
    cudaError_t error = cudaGetDeviceCount(&count);
    if (error || device < 0 || device >= count)
        return error ? error : cudaErrorInvalidDevice;
    current_device = device;
    return bind_primary(device);
}

cudaError_t cudaDeviceReset(void) {
    cudaError_t error = bind_context();
    if (error)
        return error;
    is_reset[current_device] = true;
    driver.cuCtxSetCurrent(NULL);
    return (cudaError_t)driver.cuDevicePrimaryCtxReset(current_device);
}

cudaError_t cudaDeviceSynchronize(void) {
    FORWARD(cuCtxSynchronize());
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
    FORWARD(cuMemGetInfo(free_bytes, total_bytes));
}

cudaError_t cudaMalloc(void **pointer, size_t bytes) {
    if (bytes == 0) {
        *pointer = NULL;
        return bind_context();
    }
    FORWARD(cuMemAlloc((CUdeviceptr *)pointer, bytes));
}

cudaError_t cudaMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height) {
    FORWARD(cuMemAllocPitch((CUdeviceptr *)pointer, pitch, width, height, 4));
}

cudaError_t cudaMallocManaged(void **pointer, size_t bytes, unsigned flags) {
    FORWARD(cuMemAllocManaged((CUdeviceptr *)pointer, bytes, flags));
}

cudaError_t cudaFree(void *pointer) {
    if (!pointer)
        return bind_context();
    FORWARD(cuMemFree((CUdeviceptr)pointer));
}

cudaError_t cudaHostAlloc(void **pointer, size_t bytes, unsigned flags) {
    FORWARD(cuMemHostAlloc(pointer, bytes, flags));
}

cudaError_t cudaMallocHost(void **pointer, size_t bytes) {
    FORWARD(cuMemHostAlloc(pointer, bytes, 0));
}

cudaError_t cudaFreeHost(void *pointer) {
    FORWARD(cuMemFreeHost(pointer));
}

cudaError_t cudaHostRegister(void *pointer, size_t bytes, unsigned flags) {
    FORWARD(cuMemHostRegister(pointer, bytes, flags));
}

cudaError_t cudaHostUnregister(void *pointer) {
    FORWARD(cuMemHostUnregister(pointer));
}

cudaError_t cudaMallocAsync(void **pointer, size_t bytes, cudaStream_t stream) {
    FORWARD(cuMemAllocAsync((CUdeviceptr *)pointer, bytes, stream));
}

cudaError_t cudaFreeAsync(void *pointer, cudaStream_t stream) {
    FORWARD(cuMemFreeAsync((CUdeviceptr)pointer, stream));
}

/* Of bytes or of floats. */
cudaError_t cudaMallocArray(cudaArray_t *array, const struct cudaChannelFormatDesc *format,
                            size_t width, size_t height, unsigned flags) {
    CUDA_ARRAY3D_DESCRIPTOR shape = {
        .Width = width,
        .Height = height,
        .Format = format->x == 8 ? CU_AD_FORMAT_UNSIGNED_INT8 : CU_AD_FORMAT_FLOAT,
        .NumChannels = (format->x + format->y + format->z + format->w) / format->x,
        .Flags = flags,
    };
    FORWARD(cuArray3DCreate((CUarray *)array, &shape));
}

cudaError_t cudaFreeArray(cudaArray_t array) {
    FORWARD(cuArrayDestroy((CUarray)array));
}

cudaError_t cudaStreamCreate(cudaStream_t *stream) {
    FORWARD(cuStreamCreate(stream, 0));
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    FORWARD(cuStreamCreate(stream, flags));
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    FORWARD(cuStreamDestroy(stream));
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    FORWARD(cuStreamSynchronize(stream));
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
    FORWARD(cuStreamBeginCapture(stream, (CUstreamCaptureMode)mode));
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
    FORWARD(cuStreamEndCapture(stream, graph));
}

cudaError_t cudaEventCreate(cudaEvent_t *event) {
    FORWARD(cuEventCreate(event, 0));
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    FORWARD(cuEventCreate(event, flags));
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    FORWARD(cuEventDestroy(event));
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *exec, cudaGraph_t graph,
                                 unsigned long long flags) {
    FORWARD(cuGraphInstantiateWithFlags(exec, graph, flags));
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t exec, cudaStream_t stream) {
    FORWARD(cuGraphLaunch(exec, stream));
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t exec) {
    FORWARD(cuGraphExecDestroy(exec));
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    FORWARD(cuGraphDestroy(graph));
}
