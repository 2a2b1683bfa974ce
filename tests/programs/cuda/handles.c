/* Forgets a handle of one of NVIDIA's libraries, chosen when this is compiled. The few calls are
 * declared here, as a Python package may hold a library without its headers. */
#include "scenario.h"

int cublasCreate_v2(void **handle);
int cublasDestroy_v2(void *handle);
int cudnnCreate(void **handle);
int cudnnDestroy(void *handle);
int cufftPlan1d(int *plan, int length, int type, int batch);
int cufftDestroy(int plan);

static void forget(void) {
#if defined(CUFFT)
    enum { COMPLEX_TO_COMPLEX = 0x29 };
    int plan;
    OK(cufftPlan1d(&plan, 1 << 20, COMPLEX_TO_COMPLEX, 1)); // @cufft
    IF_FIXED(cufftDestroy(plan));
#elif defined(CUDNN)
    void *handle;
    OK(cudnnCreate(&handle)); // @cudnn
    IF_FIXED(cudnnDestroy(handle));
#else
    void *handle;
    OK(cublasCreate_v2(&handle)); // @cublas
    IF_FIXED(cublasDestroy_v2(handle));
#endif
}

RUN_SCENARIOS(SCENARIO(forget))
