/* Keeps far more buffers than the recorder has at hand, and replaces them at random from two lines,
 * while their number swells and shrinks. Prints the count and the bytes that each line leaves.
 * Usage: crowd SEED */
#include "opencl_setup.h"

enum { MOST = 40000, TURNS = 60000 };

static struct opencl cl;
static struct slot {
    cl_mem buffer;
    size_t bytes;
    int line;
} slots[MOST];

static void empty(struct slot *slot) {
    if (slot->buffer)
        CL_OK(clReleaseMemObject(slot->buffer));
    *slot = (struct slot){0};
}

static void fill(struct slot *slot, unsigned *seed) {
    slot->bytes = 1 + (size_t)rand_r(seed) % 100;
    slot->line = rand_r(seed) % 2;
    cl_mem_flags flags = CL_MEM_READ_ONLY;
    if (slot->line == 0)
        slot->buffer = clCreateBuffer(cl.context, 0, slot->bytes, NULL, NULL); /* @first */
    else
        slot->buffer = clCreateBuffer(cl.context, flags, slot->bytes, NULL, NULL); /* @second */
    REQUIRE(slot->buffer);
}

int main(int argc, char **argv) {
    static const int percents_full[] = {100, 0, 0, 0, 100, 50};
    REQUIRE(argc == 2);
    unsigned seed = (unsigned)strtoul(argv[1], NULL, 10);
    cl = opencl_open();
    for (size_t phase = 0; phase < sizeof percents_full / sizeof *percents_full; phase++) {
        for (int turn = 0; turn < TURNS; turn++) {
            struct slot *slot = &slots[rand_r(&seed) % MOST];
            empty(slot);
            if (rand_r(&seed) % 100 < percents_full[phase])
                fill(slot, &seed);
        }
    }
    size_t counts[2] = {0};
    size_t bytes[2] = {0};
    for (const struct slot *slot = slots; slot < slots + MOST; slot++) {
        counts[slot->line] += slot->buffer != NULL;
        bytes[slot->line] += slot->bytes;
    }
    printf("%zu %zu %zu %zu\n", counts[0], bytes[0], counts[1], bytes[1]);
    opencl_close(cl);
}
