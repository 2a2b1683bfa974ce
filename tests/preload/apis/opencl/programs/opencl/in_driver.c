/* Memory that the driver holds for longer than the program does, or never holds at all. */
#include "scenario.h"

enum { BLOCKS = 40, BLOCK_BYTES = 1 << 20 };

static void queue_behind(cl_event gate) {
    for (int i = 0; i < BLOCKS; i++) {
        cl_mem block = clCreateBuffer(cl.context, 0, BLOCK_BYTES, NULL, NULL); /* @block */
        CL_OK(clEnqueueFillBuffer(cl.queue, block, &i, sizeof i, 0, BLOCK_BYTES, 1, &gate, NULL));
        CL_OK(clReleaseMemObject(block));
    }
}

static void queued(void) {
    cl_event gate = clCreateUserEvent(cl.context, NULL);
    queue_behind(gate);
    CL_OK(clSetUserEventStatus(gate, CL_COMPLETE));
    CL_OK(clFinish(cl.queue));
    CL_OK(clReleaseEvent(gate));
}

static void abandoned(void) {
    cl_event gate = clCreateUserEvent(cl.context, NULL); /* @gate */
    queue_behind(gate);
    CL_OK(clReleaseEvent(gate));
    CL_OK(clReleaseCommandQueue(cl.queue));
    CL_OK(clReleaseContext(cl.context));
    exit(0);
}

static void borrowed(void) {
    static char pixels[BLOCK_BYTES];
    for (int i = 0; i < BLOCKS; i++)
        clCreateBuffer(cl.context, CL_MEM_USE_HOST_PTR, sizeof pixels, pixels, NULL); /* @over */
}

static void invalid_requests(void) {
    REQUIRE(!clSVMAlloc(cl.context, CL_MEM_READ_WRITE, 4096, 5));
    REQUIRE(!clSVMAlloc(cl.context, CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 4096, 0));
    REQUIRE(!clSVMAlloc(cl.context, CL_MEM_READ_WRITE, 0, 0));
}

RUN_SCENARIOS(SCENARIO(queued), SCENARIO(abandoned), SCENARIO(borrowed), SCENARIO(invalid_requests))
