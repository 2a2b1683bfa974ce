/* A library that loses a buffer on each call. */
#include "any_gpu.h"

void leak(void);

void leak(void) {
    static gpu_context context;
    if (!context)
        context = gpu_open();
    gpu_allocate(context, 4 << 20);
}
