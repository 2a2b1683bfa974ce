/* Usage: beside_a_ring LENGTH lost|listed. One call fills a global ring of that length, which is
 * never released, and leaks every third buffer. It prints how many those were. */
#include "opencl_setup.h"

#include <string.h>

enum { STEPS = 900 };

cl_mem ring[STEPS], listed[STEPS];

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    long length = strtol(argv[1], NULL, 10), turn = 0, leaked = 0;
    const struct opencl cl = opencl_open();
    for (int step = 0, word = 0; step < STEPS; step++) {
        cl_mem buffer = clCreateBuffer(cl.context, 0, 256 << 10, NULL, NULL);
        clEnqueueReadBuffer(cl.queue, buffer, CL_TRUE, 0, sizeof word, &word, 0, NULL, NULL);
        if (step % 3 == 0) {
            listed[leaked++] = strcmp(argv[2], "listed") == 0 ? buffer : NULL;
            continue;
        }
        if (turn >= length)
            clReleaseMemObject(ring[turn % length]);
        ring[turn++ % length] = buffer;
    }
    opencl_close(cl);
    printf("%ld\n", leaked);
}
