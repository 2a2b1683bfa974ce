/* Uses a handle of one of NVIDIA's libraries, chosen when this is compiled, and forgets it. The few
 * calls are declared here, as a Python package may hold a library without its headers. */
#include "scenario.h"

int cublasCreate_v2(void **handle);
int cublasSgemm_v2(void *handle, int turn_a, int turn_b, int m, int n, int k, const float *alpha,
                   CUdeviceptr a, int a_step, CUdeviceptr b, int b_step, const float *beta,
                   CUdeviceptr c, int c_step);
int cublasDestroy_v2(void *handle);
int cudnnCreate(void **handle);
int cudnnDestroy(void *handle);
int cufftPlan1d(int *plan, int length, int type, int batch);
int cufftExecC2C(int plan, CUdeviceptr input, CUdeviceptr output, int direction);
int cufftDestroy(int plan);
int ncclCommInitAll(void **communicators, int count, const int *devices);
int ncclCommDestroy(void *communicator);

static void use_library(CUdeviceptr data) {
#if defined(CUFFT)
    enum { COMPLEX_TO_COMPLEX = 0x29 };
    int plan;
    OK(cufftPlan1d(&plan, 1 << 20, COMPLEX_TO_COMPLEX, 1)); // @cufft
    OK(cufftExecC2C(plan, data, data, 1));
    IF_FIXED(cufftDestroy(plan));
#elif defined(CUDNN)
    void *handle;
    OK(cudnnCreate(&handle)); // @cudnn
    IF_FIXED(cudnnDestroy(handle));
#elif defined(NCCL)
    void *communicator;
    OK(ncclCommInitAll(&communicator, 1, NULL)); // @nccl
    IF_FIXED(ncclCommDestroy(communicator));
#else
    const float one = 1;
    void *handle;
    OK(cublasCreate_v2(&handle)); // @cublas
    OK(cublasSgemm_v2(handle, 0, 0, 64, 64, 64, &one, data, 64, data, 64, &one, data + MIB, 64));
    IF_FIXED(cublasDestroy_v2(handle));
#endif
}

static void forget(void) {
    use_device(0);
    CUdeviceptr data;
    OK(cuMemAlloc(&data, 8 * MIB));
    use_library(data);
    OK(cuCtxSynchronize());
    OK(cuMemFree(data));
}

RUN_SCENARIOS(SCENARIO(forget))
