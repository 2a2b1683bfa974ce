/* What the stand-in driver lacks of a Jetson's before CUDA 12.4: uploads from managed memory, which
 * the CPU may not touch, and launches whose parameters cannot be asked for. */
#include <cuda.h>

CUdeviceptr managed_address;

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes) {
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                        CUstream stream, void **parameters, void **extra) {
    return CUDA_SUCCESS;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it is cuda.h's. */
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *questions, void **answers,
                                CUdeviceptr address) {
    for (unsigned i = 0; i < count; i++)
        *(unsigned *)answers[i] =
            questions[i] == CU_POINTER_ATTRIBUTE_IS_MANAGED && address == managed_address;
    return CUDA_SUCCESS;
}
