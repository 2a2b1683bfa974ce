/* A table that the first of two filters makes. */
#include "any_gpu.h"

#include <string.h>

static gpu_context context;
static gpu_block lookup;

static void table(void) {
    if (!lookup)
        lookup = gpu_allocate(context, 4096);
}

static void blur(void) {
    table();
}

static void sharpen(void) {
    table();
}

int main(int argc, char **argv) {
    context = gpu_open();
    if (argc > 1 && strcmp(argv[1], "blur") == 0)
        blur();
    sharpen();
    return 0;
}
