/* With the stand-in driver, what real libraries need beyond it. Every other function of the driver
 * does nothing and succeeds. */
#define CUDA_ENABLE_DEPRECATED
#include <cuda.h>

/* NVIDIA's own runtime then gives up, and each of its calls returns an error. */
CUresult cuGetExportTable(const void **table, const CUuuid *name) {
    (void)table, (void)name;
    return CUDA_ERROR_NOT_SUPPORTED;
}

/* The build gives the stand-in's function this name. */
CUresult standin_attribute(int *value, CUdevice_attribute attribute, CUdevice device);
#undef cuDeviceGetAttribute

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    static const int values[CU_DEVICE_ATTRIBUTE_MAX] = {
        [CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED] = 1,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024,
        [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32,
    };
    CUresult result = standin_attribute(value, attribute, device);
    if (result == CUDA_SUCCESS && values[attribute])
        *value = values[attribute];
    return result;
}

CUresult cuGetErrorString(CUresult error, const char **text) {
    return cuGetErrorName(error, text);
}

CUresult cuCtxDetach(CUcontext context) {
    return cuCtxDestroy(context);
}
