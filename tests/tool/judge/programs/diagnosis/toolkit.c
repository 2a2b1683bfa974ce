/* Stands in for cuBLAS: a handle is three blocks, eighteen events and a stream. As in the real one,
 * a call also makes a temporary, and the first call makes a table that is never released. */
#include "toolkit.h"

#include <cuda.h>
#include <stdlib.h>

enum { BLOCKS = 3, EVENTS = 18, TABLE_BYTES = 4096 };

struct blas {
    CUdeviceptr blocks[BLOCKS];
    CUevent events[EVENTS];
    CUstream stream;
};

int cublasCreate_v2(struct blas **handle) {
    static CUdeviceptr table;
    const size_t sizes[BLOCKS] = {1 << 10, 128 << 10, 64 << 20};
    struct blas *blas = *handle = calloc(1, sizeof *blas);
    CUdeviceptr temporary = 0;
    int failed = !blas || (!table && cuMemAlloc(&table, TABLE_BYTES)) ||
                 cuMemAlloc(&temporary, TABLE_BYTES) || cuMemFree(temporary);
#ifdef ONE_SITE
    for (int i = 0; i < BLOCKS && !failed; i++)
        failed = cuMemAlloc(&blas->blocks[i], sizes[i]);
#else
    failed = failed || cuMemAlloc(&blas->blocks[0], sizes[0]);
    failed = failed || cuMemAlloc(&blas->blocks[1], sizes[1]);
    failed = failed || cuMemAlloc(&blas->blocks[2], sizes[2]);
#endif
    for (int i = 0; i < EVENTS && !failed; i++)
        failed = cuEventCreate(&blas->events[i], 0);
    return failed || cuStreamCreate(&blas->stream, 0);
}

int cublasDestroy_v2(struct blas *blas) {
    int failed = cuStreamDestroy(blas->stream);
    for (int i = 0; i < BLOCKS; i++)
        failed |= cuMemFree(blas->blocks[i]);
    for (int i = 0; i < EVENTS; i++)
        failed |= cuEventDestroy(blas->events[i]);
    free(blas);
    return failed;
}
