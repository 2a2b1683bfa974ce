/* Usage: calm_blocks [kill]. One line hands out a pool's blocks, two at a time, for a long while.
 * Then it keeps one in each round. */
#include "gpuleak.h"
#include "opencl_setup.h"

#include <signal.h>
#include <stdint.h>

enum { CALM_ROUNDS = 1000, LEAKING_ROUNDS = 40, BLOCK_BYTES = 512 };

int main(int argc, char **argv) {
    (void)argv;
    opencl_open();
    uintptr_t block = (uintptr_t)1 << 40;
    for (int round = 0; round < CALM_ROUNDS + LEAKING_ROUNDS; round++) {
        for (volatile int i = 0; i < 2; i++)
            gpuleak_pool_alloc((void *)(block += BLOCK_BYTES), BLOCK_BYTES); /* @block */
        gpuleak_pool_free((void *)block);
        if (round < CALM_ROUNDS)
            gpuleak_pool_free((void *)(block - BLOCK_BYTES));
    }
    return argc > 1 ? raise(SIGKILL) : 0;
}
