/* A pool inside a block of another pool, inside a driver's block, all at one address. */
#include "opencl_setup.h"

#include <gpuleak.h>

int main(void) {
    uint64_t mark = gpuleak_mark();
    struct opencl cl = opencl_open();
    void *segment = clSVMAlloc(cl.context, CL_MEM_READ_WRITE, 65536, 0); /* @segment */
    gpuleak_pool_alloc(segment, 4096);                                   /* @outer */
    gpuleak_pool_alloc(segment, 16);                                     /* @inner */
    printf("%d %d\n", mark != 0, (int)gpuleak_live_bytes_since(mark));
    gpuleak_pool_free(segment);
    opencl_close(cl);
}
