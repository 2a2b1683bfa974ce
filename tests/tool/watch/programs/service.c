/* For each number on its input, serves so many requests. Each one leaks 1 MiB. */
#include "any_gpu.h"

int main(void) {
    gpu_context context = gpu_open();
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        for (long left = strtol(line, NULL, 10); left > 0; left--) {
            gpu_release(gpu_allocate(context, 4096));
            gpu_allocate(context, 1 << 20); /* @leak */
        }
        puts("served");
        fflush(stdout);
    }
    return 0;
}
