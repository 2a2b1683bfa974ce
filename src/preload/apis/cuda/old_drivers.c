/* A graph's kernel node keeps a copy of its arguments. So a node is added to a graph of our own,
 * with marks for arguments, and what the driver has copied of each mark is that parameter's size.
 * Unlike the kernel's image, which may be compressed or never pass through us, this is always at
 * hand. */
#include "preload/apis/cuda/old_drivers.h"

#include "preload/base/arena.h"
#include "preload/base/clock.h"
#include "preload/stacks/stack_pages.h"

#if CUDA_VERSION < 12000
CUresult cuKernelGetFunction(CUfunction *function, struct CUkern_st *kernel);
#endif

/* Since CUDA 12.1; there can be a parameter for each of these bytes. */
enum { MOST_BYTES = 32 << 10, MOST_WORDS = MOST_BYTES / sizeof(uint64_t) };

/* The marks overlap. Each starts a word before the last, so none goes on into the next one's copy,
 * and none holds a later one. */
struct marks {
    void *arguments[MOST_BYTES];
    uint64_t words[MOST_PARAMETERS + 1 + MOST_WORDS];
};

static bool has_call(const void *real, struct bindings *known, const char *name) {
    return binding_target(known, real, name, binding_sibling) != BINDING_MISSING;
}

bool cuda_is_old_driver(const void *real) {
    static struct bindings known;
    return !has_call(real, &known, "cuFuncGetParamInfo");
}

void cuda_note_code(struct call *call, const void *handle, bool is_kernel) {
    record_remember(call, KEY(CODE, handle), is_kernel);
}

/* NULL where it cannot be told what the handle is. NVIDIA's libraries get functions by private ways
 * too. */
static CUfunction function_of(const struct call *call, CUfunction handle) {
    static struct bindings known;
    CUfunction function = NULL;
    CUmodule module = NULL;
    if (!has_call(call->real, &known, "cuKernelGetFunction"))
        return handle;
    if (!record_recall_at_once(KEY(CODE, handle)))
        return DRIVER(call, cuFuncGetModule, &module, handle) ? handle : NULL;
    return DRIVER(call, cuKernelGetFunction, &function, (void *)handle) ? function : NULL;
}

static void fill(struct marks *marks) {
    /* A copy that an earlier probe has left in the heap must not pass for ours. */
    uint64_t salt = clock_read_ns(CLOCK_MONOTONIC) * 0x9e3779b97f4a7c15;
    for (size_t i = 0; i < COUNT_OF(marks->words); i++)
        marks->words[i] = (salt + i) * 0xbf58476d1ce4e5b9;
    for (size_t i = 0; i < COUNT_OF(marks->arguments); i++)
        marks->arguments[i] = &marks->words[i < MOST_PARAMETERS ? MOST_PARAMETERS - i : 0];
}

/* Nothing gives the length of the node's array, so this reads a little beyond what is the node's.
 */
UNSANITIZED static bool read_word(struct readable *readable, uintptr_t address, uint64_t *word) {
    typedef uint64_t unaligned __attribute__((aligned(1)));
    if (!readable_reach(readable, address) || !readable_reach(readable, address + sizeof *word - 1))
        return false;
    *word = *(const volatile unaligned *)address;
    return true;
}

/* The copies lie one after another, as they do for the kernel. A size is never taken on trust: a
 * parameter counts only if a whole word of its own mark is there. */
static bool measure(const struct marks *marks, void **copies, struct signature *signature) {
    struct readable array = {0};
    struct readable values = {0};
    uint64_t first = 0;
    uint64_t copy = 0;
    signature->count = 0;
    for (uint64_t last = 0; copies && signature->count < MOST_PARAMETERS; last = copy) {
        const uint64_t *mark = marks->arguments[signature->count];
        uint64_t word = 0;
        if (!read_word(&array, (uintptr_t)&copies[signature->count], &copy) || copy <= last)
            return true;
        first = first ? first : copy;
        if (copy - first >= MOST_BYTES || !read_word(&values, copy, &word) ||
            (uint8_t)word != (uint8_t)*mark)
            return true;
        size_t size = 0;
        while (size < MOST_BYTES && read_word(&values, copy + size, &word) && word == *mark++)
            size += sizeof word;
        signature->sizes[signature->count++] = (uint16_t)size;
    }
    return !copies;
}

bool cuda_probe_sizes(const struct call *call, const cuda_launch *launch,
                      struct signature *signature) {
    CUgraph graph = NULL;
    cuda_launch probe = *launch;
    if (!(probe.func = function_of(call, launch->func)) || !DRIVER(call, cuGraphCreate, &graph, 0))
        return false;
    struct marks *marks = pages_resize(NULL, 0, sizeof *marks);
    bool is_found = false;
    if (marks) {
        CUgraphNode node = NULL;
        fill(marks);
        probe.kernelParams = marks->arguments;
        probe.extra = NULL;
        is_found = DRIVER(call, cuGraphAddKernelNode, &node, graph, NULL, 0, &probe) &&
                   DRIVER(call, cuGraphKernelNodeGetParams, node, &probe) && !probe.extra &&
                   measure(marks, probe.kernelParams, signature);
        pages_free(marks, sizeof *marks);
    }
    (void)DRIVER(call, cuGraphDestroy, graph);
    return is_found;
}
