#include "preload/stacks/key_cache.h"

#include "preload/store/store.h"

enum { FIRST_SETS = 256, MOST_SETS = 8192, CACHE_WAYS = 4 };

/* `check` is the key XOR `value`, so a slot that two threads wrote at once matches neither key. */
struct slot {
    _Atomic uint64_t check, value;
};

static _Alignas(CACHE_LINE) struct slot cache[MOST_SETS][CACHE_WAYS];

/* Only so many sets are in use as the keys need, since each page costs a place in the TLB. When
 * they double, half of the keys are lost, and are put in again as they come. */
READ_MOSTLY static _Atomic size_t set_count = FIRST_SETS;

static struct slot *set_of(uint64_t key) {
    return cache[key & (atomic_load_explicit(&set_count, memory_order_relaxed) - 1)];
}

void key_cache_prefetch(uint64_t key) {
    __builtin_prefetch(set_of(key));
}

ledger_ref key_cache_get(uint64_t key) {
    struct slot *set = set_of(key);
    for (int way = 0; way < CACHE_WAYS; way++) {
        uint64_t value = atomic_load_explicit(&set[way].value, memory_order_acquire);
        uint64_t check = atomic_load_explicit(&set[way].check, memory_order_relaxed);
        if ((check ^ value) == key && value >> 32 == recorder_generation)
            return (ledger_ref)value;
    }
    return 0;
}

static unsigned evict(void) {
    static _Atomic unsigned evictions;
    unsigned count = ++evictions;
    size_t sets = set_count;
    if (count > sets / 4 && sets < MOST_SETS)
        atomic_compare_exchange_strong(&set_count, &sets, 2 * sets);
    return count % CACHE_WAYS;
}

OUT_OF_LINE void key_cache_put(uint64_t key, ledger_ref value) {
    struct slot *set = set_of(key);
    unsigned way = 0;
    while (way < CACHE_WAYS && atomic_load(&set[way].value) >> 32 == recorder_generation)
        way++;
    if (way == CACHE_WAYS)
        way = evict();
    uint64_t word = (uint64_t)recorder_generation << 32 | value;
    atomic_store(&set[way].check, key ^ word);
    atomic_store(&set[way].value, word);
}
