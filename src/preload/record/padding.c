#include "preload/record/padding.h"

#include "preload/record/page_filter.h"
#include "preload/record/timeline.h"
#include "preload/record/use.h"

/* A larger struct is a list of tensors, whose slots are set in one launch and not in the next. */
enum { MOST_WORDS = 256, PARAMETER_BITS = 10 };

/* The words that have held something which is no address. A parameter that loses its place starts
 * again with none. */
static struct padding {
    _Atomic uint64_t parameter;
    _Atomic uint64_t words[MOST_WORDS / 64]; /* a bit for each */
} paddings[1 << PARAMETER_BITS];

static struct padding *padding_of(uint64_t parameter) {
    struct padding *padding = &paddings[hash_of_word(parameter, PARAMETER_BITS)];
    if (atomic_exchange_explicit(&padding->parameter, parameter, memory_order_relaxed) != parameter)
        for (size_t i = 0; i < COUNT_OF(padding->words); i++)
            atomic_store_explicit(&padding->words[i], 0, memory_order_relaxed);
    return padding;
}

static bool is_padding(const struct padding *padding, size_t word) {
    return atomic_load_explicit(&padding->words[word / 64], memory_order_relaxed) >> word % 64 & 1;
}

static bool is_no_address(uint64_t word, const void *stack) {
    enum { STACK_BITS = 20, ADDRESS_BITS = 48 };
    bool is_on_stack = word - (uintptr_t)stack < UINT64_C(1) << STACK_BITS;
    return word && (word <= UINT32_MAX || word >> ADDRESS_BITS || is_on_stack);
}

void use_words_of_parameter(uint64_t parameter, const void *bytes, size_t size) {
    size_t count = size / sizeof(uint64_t);
    struct padding *padding = count > 1 && count <= MOST_WORDS ? padding_of(parameter) : NULL;
    struct filter_bounds bounds = page_filter_bounds();
    for (size_t i = 0; i < count; i++) {
        uint64_t word = word_at(bytes, i);
        if (padding && is_no_address(word, &bounds) && !is_padding(padding, i))
            atomic_fetch_or(&padding->words[i / 64], UINT64_C(1) << i % 64);
        if (word - bounds.lowest >= bounds.span)
            continue;
        timeline_doubts_use = padding && is_padding(padding, i);
        (count == 1 ? use_address : use_word_of_struct)(word);
    }
    timeline_doubts_use = false;
}
