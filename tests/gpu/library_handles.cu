/* Makes `count` handles of one of NVIDIA's libraries, and destroys all but `forgotten` of them.
 * Usage: library_handles LIBRARY COUNT FORGOTTEN */
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cudnn.h>
#include <cufft.h>
#include <curand.h>
#include <cusolverDn.h>
#include <cusparse.h>
#include <nccl.h>

#include <cstdio>
#include <cstdlib>
#include <string>

static void check(int status) {
    if (status != 0) {
        std::fprintf(stderr, "a call failed with %d\n", status);
        std::exit(99);
    }
}

static void use_library(const std::string &library, float *data, bool destroy) {
    if (library == "cublas") {
        cublasHandle_t handle;
        const float factor = 2;
        check(cublasCreate(&handle)); /* @cublas */
        check(cublasSscal(handle, 256, &factor, data, 1));
        check(destroy ? cublasDestroy(handle) : 0);
    } else if (library == "cublaslt") {
        cublasLtHandle_t handle;
        check(cublasLtCreate(&handle));
        check(destroy ? cublasLtDestroy(handle) : 0);
    } else if (library == "cudnn") {
        cudnnHandle_t handle;
        check(cudnnCreate(&handle)); /* @cudnn */
        check(destroy ? cudnnDestroy(handle) : 0);
    } else if (library == "cufft") {
        cufftHandle plan;
        check(cufftPlan1d(&plan, 1 << 20, CUFFT_C2C, 1)); /* @cufft */
        check(destroy ? cufftDestroy(plan) : 0);
    } else if (library == "cusparse") {
        cusparseHandle_t handle;
        check(cusparseCreate(&handle));
        check(destroy ? cusparseDestroy(handle) : 0);
    } else if (library == "cusolver") {
        cusolverDnHandle_t handle;
        check(cusolverDnCreate(&handle)); /* @cusolver */
        check(destroy ? cusolverDnDestroy(handle) : 0);
    } else if (library == "curand") {
        curandGenerator_t generator;
        check(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_DEFAULT));
        check(curandGenerateUniform(generator, data, 256)); /* @curand */
        check(destroy ? curandDestroyGenerator(generator) : 0);
    } else if (library == "nccl") {
        ncclUniqueId id;
        ncclComm_t communicator;
        check(ncclGetUniqueId(&id));
        check(ncclCommInitRank(&communicator, 1, id, 0)); /* @nccl */
        check(destroy ? ncclCommDestroy(communicator) : 0);
    }
}

int main(int argc, char **argv) {
    check(argc != 4);
    float *data;
    check(cudaMalloc(&data, 256 * sizeof *data));
    for (int i = 0; i < std::atoi(argv[2]); i++)
        use_library(argv[1], data, i >= std::atoi(argv[3]));
    check(cudaDeviceSynchronize());
    check(cudaFree(data));
}
