#include "preload/stacks/key_cache.h"

#include "preload/store/store.h"

enum { CACHE_SETS = 8192, CACHE_WAYS = 4 };

/* `check` is the key XOR `value`, so a slot that two threads wrote at once matches neither key. */
struct slot {
    _Atomic uint64_t check, value;
};

static _Alignas(64) struct slot cache[CACHE_SETS][CACHE_WAYS];

ledger_ref key_cache_get(uint64_t key) {
    struct slot *set = cache[key % CACHE_SETS];
    for (int way = 0; way < CACHE_WAYS; way++) {
        uint64_t value = atomic_load_explicit(&set[way].value, memory_order_acquire);
        uint64_t check = atomic_load_explicit(&set[way].check, memory_order_relaxed);
        if ((check ^ value) == key && value >> 32 == recorder_generation)
            return (ledger_ref)value;
    }
    return 0;
}

void key_cache_put(uint64_t key, ledger_ref value) {
    static _Atomic unsigned next_victim;
    struct slot *set = cache[key % CACHE_SETS];
    unsigned way = 0;
    while (way < CACHE_WAYS && atomic_load(&set[way].value) >> 32 == recorder_generation)
        way++;
    if (way == CACHE_WAYS)
        way = atomic_fetch_add(&next_victim, 1) % CACHE_WAYS;
    uint64_t word = (uint64_t)recorder_generation << 32 | value;
    atomic_store(&set[way].check, key ^ word);
    atomic_store(&set[way].value, word);
}
