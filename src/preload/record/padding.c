#include "preload/record/padding.h"

#include "preload/record/use.h"

enum { PLACE_BITS = 11, STACK_BITS = 20, ADDRESS_BITS = 48 };

/* Words that lose their place start again. Two threads may cost each other a bit, until the next
 * launch. */
static struct padding { _Atomic uint64_t key, bits; } paddings[1 << PLACE_BITS];

static bool is_no_address(uint64_t word, uintptr_t stack) {
    return (word - 1 < UINT32_MAX) | (word >> ADDRESS_BITS != 0) |
           (word - stack < UINT64_C(1) << STACK_BITS);
}

OUT_OF_LINE uint64_t padding_among(uint64_t parameter, const void *bytes, size_t first,
                                   size_t count) {
    uint64_t key = parameter * MOST_PADDED_WORDS + first;
    struct padding *padding = &paddings[hash_of_word(key, PLACE_BITS)];
    uint64_t bits = 0;
    while (count--)
        bits = 2 * bits + is_no_address(word_at(bytes, first + count), (uintptr_t)&key);
    if (atomic_load_explicit(&padding->key, memory_order_relaxed) == key)
        bits |= atomic_load_explicit(&padding->bits, memory_order_relaxed);
    atomic_store_explicit(&padding->key, key, memory_order_relaxed);
    atomic_store_explicit(&padding->bits, bits, memory_order_relaxed);
    return bits;
}
