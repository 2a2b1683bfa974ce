/* Usage: beside_a_ring LENGTH lost|listed. One call fills a global ring of that length, which is
 * never released, and leaks every third buffer. It prints how many those were. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STEPS = 900 };

cl_mem ring[STEPS], listed[STEPS];

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    long length = strtol(argv[1], NULL, 10), turn = 0, leaked = 0;
    cl_device_id device = NULL;
    cl_context context = clCreateContextFromType(NULL, CL_DEVICE_TYPE_ALL, NULL, NULL, NULL);
    clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof(cl_device_id), &device, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    for (int step = 0, word = 0; step < STEPS; step++) {
        cl_mem buffer = clCreateBuffer(context, 0, 256 << 10, NULL, NULL);
        clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof word, &word, 0, NULL, NULL);
        if (step % 3 == 0) {
            listed[leaked++] = strcmp(argv[2], "listed") == 0 ? buffer : NULL;
            continue;
        }
        if (turn >= length)
            clReleaseMemObject(ring[turn % length]);
        ring[turn++ % length] = buffer;
    }
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    printf("%ld\n", leaked);
}
