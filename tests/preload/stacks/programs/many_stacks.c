/* Usage: many_stacks COUNT. Makes and releases a buffer from that many different stacks, and then
 * loses one from another. */
#include "any_gpu.h"

static gpu_context context;

/* NOLINTBEGIN(misc-no-recursion): the stack spells the path */

static gpu_block turn(unsigned path);

static gpu_block left(unsigned path) {
    return turn(path / 2);
}

static gpu_block right(unsigned path) {
    return turn(path / 2);
}

static gpu_block turn(unsigned path) {
    if (path == 1)
        return gpu_allocate(context, 4096); /* @made */
    return (path % 2 ? left : right)(path);
}

/* NOLINTEND(misc-no-recursion) */

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    unsigned count = (unsigned)strtoul(argv[1], NULL, 10);
    context = gpu_open();
    for (unsigned path = 1; path <= count; path++)
        gpu_release(turn(path));
    turn(2 * count); /* @lost */
    gpu_close(context);
    return 0;
}
