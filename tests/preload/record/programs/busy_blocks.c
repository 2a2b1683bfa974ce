/* Usage: busy_blocks SEED [kill]. Hands out a pool's blocks at two lines, in random slots, while
 * the number that is live swells to many thousands and ebbs again. After a pause it makes one more
 * at each line. Prints what the report must say of each. */
#include "gpuleak.h"
#include "opencl_setup.h"

#include <signal.h>
#include <stdbool.h>
#include <unistd.h>

enum { SLOTS = 20000, SLOT_BYTES = 512, STEPS = 300000, LINES = 2, PAUSE_US = 300000 };

static struct slot {
    long bytes;
    int line;
} slots[SLOTS + LINES];

static struct books { long allocations, allocated_bytes, live_count, live_bytes; } books[LINES];

static const void *address_of(const struct slot *slot) {
    return (const void *)(((uintptr_t)1 << 40) + (uintptr_t)(slot - slots) * SLOT_BYTES);
}

static void fill(struct slot *slot, int line, long bytes) {
    if (line == 1)
        gpuleak_pool_alloc(address_of(slot), (size_t)bytes); /* @second */
    if (line == 0)
        gpuleak_pool_alloc(address_of(slot), (size_t)bytes); /* @first */
    *slot = (struct slot){bytes, line};
    books[line].allocations++;
    books[line].allocated_bytes += bytes;
    books[line].live_count++;
    books[line].live_bytes += bytes;
}

static void empty(struct slot *slot) {
    gpuleak_pool_free(address_of(slot));
    books[slot->line].live_count--;
    books[slot->line].live_bytes -= slot->bytes;
    slot->bytes = 0;
}

int main(int argc, char **argv) {
    REQUIRE(argc > 1);
    unsigned seed = (unsigned)strtol(argv[1], NULL, 10);
    opencl_open();
    for (int step = 0; step < STEPS + LINES; step++) {
        bool is_late = step >= STEPS;
        if (step == STEPS)
            usleep(PAUSE_US);
        struct slot *slot = &slots[is_late ? SLOTS + step - STEPS : rand_r(&seed) % SLOTS];
        int wanted_tenths = step / (STEPS / 5) % 2 ? 9 : 1;
        if (slot->bytes)
            empty(slot);
        if (is_late || rand_r(&seed) % 10 < wanted_tenths)
            fill(slot, step % LINES, 1 + rand_r(&seed) % SLOT_BYTES);
    }
    for (const struct books *line = books; line < books + LINES; line++)
        printf("%ld %ld %ld %ld\n", line->allocations, line->allocated_bytes, line->live_count,
               line->live_bytes);
    fflush(stdout);
    return argc > 2 ? raise(SIGKILL) : 0;
}
