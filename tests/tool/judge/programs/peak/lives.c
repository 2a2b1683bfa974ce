/* Usage: lives [--trim SITE] STEP... Plays a script on OpenCL, eight times over.
 *
 * A step is a letter and a site from 0 to 5: `m3:16` makes a buffer of 16 MiB there, `u3` runs a
 * kernel on it, and `r3` releases it. Steps before a `/` are played once. A site that is trimmed
 * releases its buffer right after its last use in the round, and makes none that it will not use.
 */
#include "opencl_setup.h"

#include <sched.h>
#include <stdbool.h>
#include <string.h>

enum { SITES = 6, ROUNDS = 8 };

static struct opencl cl;
static cl_kernel kernel;
static cl_mem buffers[SITES];

static cl_mem make(int site, size_t bytes) {
    cl_context context = cl.context;
    /* NOLINTBEGIN(bugprone-branch-clone): each line is a site. */
    switch (site) {
    case 0:
        return clCreateBuffer(context, 0, bytes, NULL, NULL); /* @0 */
    case 1:
        return clCreateBuffer(context, 0, bytes, NULL, NULL); /* @1 */
    case 2:
        return clCreateBuffer(context, 0, bytes, NULL, NULL); /* @2 */
    case 3:
        return clCreateBuffer(context, 0, bytes, NULL, NULL); /* @3 */
    case 4:
        return clCreateBuffer(context, 0, bytes, NULL, NULL); /* @4 */
    default:
        return clCreateBuffer(context, 0, bytes, NULL, NULL); /* @5 */
    }
    /* NOLINTEND(bugprone-branch-clone) */
}

static void use(int site) {
    size_t one = 1;
    CL_OK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffers[site]));
    CL_OK(clEnqueueNDRangeKernel(cl.queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL)); /* @use */
    CL_OK(clFinish(cl.queue));
}

/* PoCL's thread may still hold a finished kernel's buffer, which would then count for the peak. */
static void release(int site) {
    if (!buffers[site])
        return;
    for (cl_uint count = 2; count > 1; sched_yield())
        CL_OK(
            clGetMemObjectInfo(buffers[site], CL_MEM_REFERENCE_COUNT, sizeof count, &count, NULL));
    CL_OK(clReleaseMemObject(buffers[site]));
    buffers[site] = NULL;
}

static bool is_used_later(char **step, char site) {
    for (step++; *step && !((*step)[0] == 'r' && (*step)[1] == site); step++)
        if ((*step)[0] == 'u' && (*step)[1] == site)
            return true;
    return false;
}

/* Returns the step after the last that it played. */
static char **play(char **step, int trimmed) {
    for (; *step && **step != '/'; step++) {
        int site = (*step)[1] - '0';
        bool is_done = site == trimmed && !is_used_later(step, (*step)[1]);
        if (**step == 'm' && !is_done)
            REQUIRE(buffers[site] = make(site, strtoul(*step + 3, NULL, 10) << 20));
        if (**step == 'u')
            use(site);
        if (**step == 'r' || is_done)
            release(site);
    }
    return *step ? step + 1 : step;
}

int main(int count, char **words) {
    bool trims = count > 2 && strcmp(words[1], "--trim") == 0;
    int trimmed = trims ? words[2][0] - '0' : -1;
    const char *source = "kernel void touch(global int *it) { *it = 1; }";
    cl = opencl_open();
    cl_program program = clCreateProgramWithSource(cl.context, 1, &source, NULL, NULL);
    CL_OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    REQUIRE(kernel = clCreateKernel(program, "touch", NULL));
    char **round = play(words + (trims ? 3 : 1), trimmed);
    for (int i = 0; i < ROUNDS; i++)
        play(round, trimmed);
    for (int site = 0; site < SITES; site++)
        release(site);
    CL_OK(clReleaseKernel(kernel));
    CL_OK(clReleaseProgram(program));
    opencl_close(cl);
    return 0;
}
