/* Usage: jetson managed|protected|ordinary|launches. Keeps a block in each round, and frees them
 * all in the end. Prints whether the source of its uploads was touched, or how often the list of
 * modules was gone through for its later launches. */
#define WITH_CUDA
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "any_gpu.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>

enum { ROUNDS = 32, LAUNCHES = 1000, BYTES = 4096 };

extern CUdeviceptr managed_address;
static int walks;

int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *context) {
    static __typeof__(&dl_iterate_phdr) real;
    if (!real)
        real = dlsym(RTLD_NEXT, "dl_iterate_phdr");
    walks++;
    return real(visit, context);
}

static void launch(void) {
    REQUIRE(!cuLaunchKernel((CUfunction)&walks, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){0}, NULL));
}

int main(int argc, char **argv) {
    gpu_context context = gpu_open();
    int protection = strcmp(argv[1], "protected") == 0 ? PROT_NONE : PROT_READ;
    void *source = mmap(NULL, BYTES, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    managed_address = strcmp(argv[1], "managed") == 0 ? (CUdeviceptr)source : 0;
    gpu_block blocks[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) {
        blocks[i] = gpu_allocate(context, 1 << 20);
        REQUIRE(cuMemcpyHtoD(blocks[i], source, BYTES) == CUDA_SUCCESS);
        launch();
    }
    unsigned char is_touched = 0;
    REQUIRE(mincore(source, BYTES, &is_touched) == 0);
    walks = 0;
    for (int i = 0; i < LAUNCHES; i++)
        launch();
    printf("%d\n", strcmp(argv[1], "launches") == 0 ? walks : is_touched & 1);
    for (int i = 0; i < ROUNDS; i++)
        gpu_release(blocks[i]);
    return 0;
}
