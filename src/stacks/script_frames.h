/* What the readers of each language's stack share. A reader first reduces the stack to one key,
 * which is cheap, and looks names and lines up only for a key that the cache has not seen. */
#pragma once

#include "ledger/layout.h"

#include <stdbool.h>
#include <stddef.h>

/* A stack being built, laid out as a LEDGER_SCRIPT_STACK after its head. */
struct script_frames {
    uint32_t count;
    uint32_t truncated;
    ledger_ref frames[];
};

/* Folds two words into a key. Keys have 64 bits, and equal keys are taken for equal things. */
static inline uint64_t script_key(uint64_t key, uint64_t first, uint64_t second) {
    __uint128_t product =
        (__uint128_t)(first ^ 0xa3b195354a39b70dULL) * (second ^ key ^ 0x9e3779b97f4a7c15ULL);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* A lock-free cache of fixed size, for all threads. It returns 0 for a key that it doesn't hold,
 * and holds nothing from before a fork. */
ledger_ref script_cache_get(uint64_t key);
void script_cache_put(uint64_t key, ledger_ref value);

/* Each returns 0 when the ledger has no room. */
ledger_ref script_frame_intern(enum language language, ledger_ref function, ledger_ref file,
                               int line, bool is_entry);
ledger_ref script_frames_intern(const struct script_frames *frames);
