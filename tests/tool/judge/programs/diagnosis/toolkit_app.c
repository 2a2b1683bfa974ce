/* `toolkit_app COUNT FORGOTTEN`: makes COUNT handles, and destroys all but FORGOTTEN of them. */
#include "toolkit.h"

#include <cuda_runtime_api.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc != 3 || cudaFree(NULL))
        return 1;
    for (long i = 0; i < strtol(argv[1], NULL, 10); i++) {
        struct blas *handle = NULL;
        if (cublasCreate_v2(&handle)) /* @handle */
            return 1;
        usleep(5000);
        if (i >= strtol(argv[2], NULL, 10) && cublasDestroy_v2(handle))
            return 1;
    }
}
