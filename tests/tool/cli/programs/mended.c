/* Usage: mended ROUNDS. Keeps a buffer from each of that many of its 40 rounds, until the end. */
#include "opencl_setup.h"

int main(int argc, char **argv) {
    REQUIRE(argc > 1);
    struct opencl cl = opencl_open();
    cl_mem kept[40];
    long count = 0;
    char byte = 0;
    for (int round = 0; round < 40; round++) {
        cl_mem frame = clCreateBuffer(cl.context, 0, 1 << 20, NULL, NULL); /* @frame */
        CL_OK(clEnqueueReadBuffer(cl.queue, frame, CL_TRUE, 0, 1, &byte, 0, NULL, NULL));
        if (round >= 40 - strtol(argv[1], NULL, 10))
            kept[count++] = frame;
        else
            CL_OK(clReleaseMemObject(frame));
    }
    while (count)
        CL_OK(clReleaseMemObject(kept[--count]));
    opencl_close(cl);
    return 0;
}
