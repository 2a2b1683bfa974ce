/* Finds a stack or a frame again by a hash of what it was made from, which is quicker than by its
 * content. */
#pragma once

#include "shared/ledger.h"

/* Folds two words into a key. Keys have 64 bits, and equal keys are taken for equal things. */
static inline uint64_t key_fold(uint64_t key, uint64_t first, uint64_t second) {
    __uint128_t product =
        (__uint128_t)(first ^ 0xa3b195354a39b70dULL) * (second ^ key ^ 0x9e3779b97f4a7c15ULL);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* For a long run of words, `sum * KEY_MULTIPLIER + word` is quicker. Fold the sum at the end. */
#define KEY_MULTIPLIER UINT64_C(0xd6e8feb86659fd93)

/* A lock-free cache of fixed size, for all threads. It returns 0 for a key that it doesn't hold,
 * and holds nothing from before a fork. */
ledger_ref key_cache_get(uint64_t key);
void key_cache_prefetch(uint64_t key);
void key_cache_put(uint64_t key, ledger_ref value);
