/* Puts some of everything in its ledger, and pauses. */
#include "opencl_setup.h"

#include <gpuleak.h>

enum { LARGE = 2 << 20, ROUNDS = 200 };

static cl_mem make(struct opencl cl, size_t bytes) {
    return clCreateBuffer(cl.context, CL_MEM_READ_WRITE, bytes, NULL, NULL);
}

int main(void) {
    struct opencl cl = opencl_open();
    gpuleak_phase("setting up");
    cl_mem whole = make(cl, 4096); /* @whole */
    gpuleak_label(whole, "weights");
    cl_buffer_region region = {0, 1024};
    const cl_buffer_create_type type = CL_BUFFER_CREATE_TYPE_REGION;
    for (int i = 0; i < 2; i++)
        REQUIRE(clCreateSubBuffer(whole, 0, type, &region, NULL)); /* @view */
    CL_OK(clReleaseMemObject(whole));

    gpuleak_phase("working");
    for (int i = 0; i < ROUNDS; i++) {
        CL_OK(clReleaseMemObject(make(cl, LARGE)));
        cl_mem kept = make(cl, 100 + i); /* @kept */
        if (i % 2)
            CL_OK(clRetainMemObject(kept)); /* @odd */
        if (i % 10 == 1)
            CL_OK(clRetainMemObject(kept)); /* @tenth */
    }
    REQUIRE(clReleaseMemObject(NULL) != CL_SUCCESS);
    pause_at("paused");
    opencl_close(cl);
    return 0;
}
