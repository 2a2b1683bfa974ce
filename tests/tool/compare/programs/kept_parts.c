/* Keeps a sub-buffer in each round, and releases the buffer that it is part of. */
#include "any_gpu.h"

enum { ROUNDS = 80 };

static const cl_buffer_create_type type = CL_BUFFER_CREATE_TYPE_REGION;
static cl_mem parts[ROUNDS];

int main(void) {
    cl_context context = gpu_open();
    for (int i = 0; i < ROUNDS; i++) {
        cl_mem whole = gpu_allocate(context, 1 << 20); /* @whole */
        const cl_buffer_region region = {0, 1024};
        parts[i] = clCreateSubBuffer(whole, 0, type, &region, NULL); /* @part */
        gpu_release(whole);
        gpu_release(gpu_allocate(context, 1));
    }
    gpu_close(context);
    return !parts[0];
}
