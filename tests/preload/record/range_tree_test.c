/* The tree of ranges against a plain list, over seeded additions and removals. */
#include "preload/record/range_tree.c" /* NOLINT(bugprone-suspicious-include): it has no library */

#include <stdio.h>
#include <stdlib.h>

enum { RECORDS = 64, STEPS = 20000, SPACE = 256 };

void *arena_alloc(size_t size) {
    static _Alignas(16) char memory[RECORDS * sizeof(struct range_node)];
    static size_t used;
    return used < sizeof memory ? memory + (used += size) - size : NULL;
}

static uint64_t below(uint64_t limit) {
    static uint64_t seed;
    seed = seed * 2862933555777941757 + 3037000493;
    return (seed >> 33) % limit;
}

int main(void) {
    struct range_tree tree = {0};
    struct range list[RECORDS] = {0};
    for (int step = 0; step < STEPS; step++) {
        uint64_t start = below(SPACE);
        uint64_t end = start + 1 + below(step % 2 ? 4 : SPACE / 2);
        struct range *changed = &list[below(RECORDS)];
        if (changed->record) {
            range_tree_remove(&tree, changed->start, changed->record);
            *changed = NO_RANGE;
        } else {
            *changed = (struct range){start, end, (ledger_ref)(changed - list) + 1, 0};
            if (!range_tree_add(&tree, *changed))
                return 2;
        }
        start = below(SPACE);
        end = start + 1 + below(8);
        uint64_t expected = 0;
        for (size_t i = 0; i < RECORDS; i++)
            expected |= (uint64_t)(list[i].start < end && list[i].end > start) << i;
        FOR_EACH_RANGE (range, &tree, start, end)
            expected ^= UINT64_C(1) << (range.record - 1);
        if (expected) {
            printf("step %d: the tree and the list differ\n", step);
            return 1;
        }
    }
    return 0;
}
