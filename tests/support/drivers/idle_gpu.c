/* With runtime.c, as much of the CUDA runtime as PyTorch needs to believe in a GPU. Every other
 * function that it imports does nothing and succeeds, so kernels compute nothing. */
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <string.h>

cudaError_t cudaGetDevice(int *device) {
    *device = 0;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device) {
    (void)device;
    *properties = (struct cudaDeviceProp){.name = "Stand-in",
                                          .totalGlobalMem = (size_t)8 << 30,
                                          .major = 9,
                                          .warpSize = 32,
                                          .multiProcessorCount = 8,
                                          .sharedMemPerBlock = 48 << 10,
                                          .regsPerBlock = 1 << 16,
                                          .regsPerMultiprocessor = 1 << 16,
                                          .maxThreadsPerBlock = 1024,
                                          .maxThreadsPerMultiProcessor = 2048,
                                          .maxThreadsDim = {1024, 1024, 64},
                                          .maxGridSize = {1 << 30, 65535, 65535}};
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version) {
    *version = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int *version) {
    return cudaDriverGetVersion(version);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status) {
    (void)stream;
    *status = cudaStreamCaptureStatusNone;
    return cudaSuccess;
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
    *least = 0;
    *greatest = -1;
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority) {
    (void)priority;
    return cudaStreamCreateWithFlags(stream, flags);
}

const char *cudaGetErrorString(cudaError_t error) {
    return error ? "an error of the stand-in" : "no error";
}

#if CUDART_VERSION >= 13000
cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned version,
                                             unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *status) {
    int (*find)(const char *, void **, int, unsigned long long, void *) =
        dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2");
    find(name, function, (int)version, flags, status);
    return cudaSuccess;
}
#endif
