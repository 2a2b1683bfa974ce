/* PyTorch's allocator knows only sizes. But its CUDA library makes nearly every tensor through two
 * functions of its CPU library, which are given the shape and the type: we stand in front of those.
 */
#include "preload/pools/pytorch_tensors.h"

#include "preload/holders/locals.h"
#include "preload/pools/interposed.h"

/* at::detail::empty_generic and empty_strided_generic */
#define EMPTY                                                                                    \
    "_ZN2at6detail13empty_genericEN3c108ArrayRefIlEEPNS1_9AllocatorENS1_14DispatchKeySetENS1_10" \
    "ScalarTypeESt8optionalINS1_12MemoryFormatEE"
#define EMPTY_STRIDED                                                                          \
    "_ZN2at6detail21empty_strided_genericEN3c108ArrayRefIlEES3_PNS1_9AllocatorENS1_14Dispatch" \
    "KeySetENS1_10ScalarTypeE"

enum { CUDA_KEY = 2 };

/* A copy, since an exception leaves no chance to take a pointer back. */
static THREAD_LOCAL struct {
    int64_t dimensions[LEDGER_MOST_DIMENSIONS];
    uint8_t count, element_type;
} coming;

static uint64_t product(const int64_t *dimensions, size_t count) {
    uint64_t elements = 1;
    for (size_t i = 0; i < count; i++)
        elements *= (uint64_t)dimensions[i];
    return elements;
}

static inline void expect(const int64_t *dimensions, size_t count, uint64_t keys, uint64_t type) {
    if (!(keys & CUDA_KEY) || product(dimensions, count) < LEAST_DESCRIBED_BYTES)
        return;
    coming.count = count <= LEDGER_MOST_DIMENSIONS ? (uint8_t)count : 0;
    coming.element_type = (uint8_t)(type + 1);
    for (size_t i = 0; i < coming.count; i++)
        coming.dimensions[i] = dimensions[i];
}

OUT_OF_LINE void pytorch_describe_block(uint64_t block, uint64_t bytes) {
    uint64_t elements = product(coming.dimensions, coming.count);
    /* A tensor that is resized does not come this way. */
    bool is_its = elements <= bytes && elements >= bytes / LARGEST_ELEMENT / 2;
    if (bytes >= TIMELINE_LEAST_BYTES && timeline_is_open())
        timeline_describe(block, (struct shape){coming.dimensions, is_its ? coming.count : 0},
                          is_its ? coming.element_type : 0, receiver_of_running("forward"));
    coming.count = 0;
}

/* Both return an object of C++, whose place the caller gives: as a first argument on x86-64, and in
 * x8 on aarch64, which C cannot name. There it travels as the eighth. */
#define WORDS                                                                                \
    const int64_t *dimensions, size_t count, uint64_t a, uint64_t b, uint64_t c, uint64_t d, \
        uint64_t e
#if defined(__x86_64__)
/* NOLINTBEGIN(bugprone-macro-parentheses): they are declarations. */
#define DECLARE(function, symbol) EXPORTED void *function(void *result, WORDS) __asm__(symbol)
#define DEFINE(function) void *function(void *result, WORDS)
/* NOLINTEND(bugprone-macro-parentheses) */
#define FORWARD(original) (original)(result, dimensions, count, a, b, c, d, e)
#else
/* clang-format off */
#define FUNCTION(name, code)                                                          \
    __asm__(".pushsection .text\n.globl " name "\n.type " name ", %function\n"        \
            ".p2align 2\n" name ":\n.cfi_startproc\nhint 34\n" code ".cfi_endproc\n"  \
            ".size " name ", . - " name "\n.popsection\n")
/* clang-format on */
FUNCTION("call_with_result", ".hidden call_with_result\nmov x8, x7\nldr x16, [sp]\nbr x16\n");
void *call_with_result(WORDS, void *result, void *function);
#define DECLARE(function, symbol)                      \
    FUNCTION(symbol, "mov x7, x8\nb " #function "\n"); \
    __attribute__((used)) void *function(WORDS, void *result)
#define DEFINE(function) void *function(WORDS, void *result)
#define FORWARD(original) call_with_result(dimensions, count, a, b, c, d, e, result, original)
#endif

DECLARE(pytorch_empty, EMPTY);
DECLARE(pytorch_empty_strided, EMPTY_STRIDED);

HOT DEFINE(pytorch_empty) {
    expect(dimensions, count, b, c);
    return FORWARD(ORIGINAL(pytorch_empty, EMPTY));
}

HOT DEFINE(pytorch_empty_strided) {
    expect(dimensions, count, d, e);
    return FORWARD(ORIGINAL(pytorch_empty_strided, EMPTY_STRIDED));
}
