/* Calls every function of gpuleak.h, and prints what they return. It is C and also C++. */
#include "opencl_setup.h"

#include <gpuleak.h>

static struct opencl cl;

static cl_mem make(size_t bytes) {
    return clCreateBuffer(cl.context, 0, bytes, NULL, NULL);
}

static void print_since(const char *what, uint64_t mark) {
    printf("%s %d %d\n", what, (int)gpuleak_live_count_since(mark),
           (int)gpuleak_live_bytes_since(mark));
}

static void use_own_pool(void) {
    char *pool = (char *)clSVMAlloc(cl.context, CL_MEM_READ_WRITE, 65536, 0); /* @pool */
    for (size_t i = 0; i < 100; i++) {
        gpuleak_pool_alloc(pool + 512 * i, 256);       /* @lost_block */
        gpuleak_pool_alloc(pool + 512 * i + 256, 256); /* @returned_block */
        gpuleak_pool_free(pool + 512 * i + 256);
    }
    gpuleak_pool_alloc(NULL, 1);
    gpuleak_pool_free(NULL);
    gpuleak_pool_free(pool + 1);
}

int main(void) {
    printf("active %d\n", gpuleak_is_active());
    gpuleak_phase("loading");
    uint64_t start = gpuleak_mark();
    print_since("at first", start);
    cl = opencl_open();
    cl_mem weights = make(1000); /* @weights */
    printf("label %d\n", gpuleak_label(weights, "conv1 \x1b[2J<b>"));
    printf("unknown %d %d\n", gpuleak_label(&cl, NULL), gpuleak_keep(NULL));
    gpuleak_snapshot();

    gpuleak_phase("serving");
    uint64_t warm = gpuleak_mark();
    CL_OK(clReleaseMemObject(make(10)));
    printf("keep %d\n", gpuleak_keep(make(200))); /* @cache */
    printf("clean %d\n", (int)gpuleak_check_since(warm));
    make(30); /* @leak */
    print_since("warm", warm);
    print_since("start", start);
    printf("check %d\n", (int)gpuleak_check_since(warm));

    use_own_pool();
    opencl_close(cl);
    return 0;
}
