/* TensorFlow's BFC allocators, from 2.11 on. Its library fills their vtables by symbol.
 *
 * An operation runs enough code to empty the nearer caches, so what a hook costs goes by the pages
 * and the functions that it touches, and hardly by its instructions. */
#include "preload/base/elf_lookup.h"
#include "preload/pools/blocks.h"
#include "preload/pools/callers.h"
#include "preload/pools/framework.h"
#include "preload/pools/imports.h"
#include "preload/pools/throws.h"
#include "preload/pools/vtables.h"

#define ALLOCATE "_ZN3tsl12BFCAllocator11AllocateRawEmmRKNS_20AllocationAttributesE"
#define DEALLOCATE "_ZN3tsl12BFCAllocator13DeallocateRawEPv"
#define ALLOCATED_SIZE "_ZNK3tsl12BFCAllocator13AllocatedSizeEPKv"
#define MEMORY_TYPE "_ZNK3tsl12BFCAllocator13GetMemoryTypeEv"
#define GPU_VTABLE "_ZTVN10tensorflow15GPUBFCAllocatorE"
#define PLAIN_VTABLE "_ZTVN3tsl12BFCAllocatorE"

/* Of tsl::AllocatorMemoryType. */
enum { ON_DEVICE = 1, PINNED = 3 };

/* The start of a tsl::AllocationAttributes. */
struct attributes {
    bool is_needed; /* otherwise it is scratch space, which the caller can do without */
};

READ_MOSTLY static struct pool device_pool = DEVICE_POOL("TensorFlow", API_CUDA);
static struct pool host_pool = HOST_POOL("TensorFlow", API_CUDA);
static struct api lending = {.name = "TFE_Execute"};

READ_MOSTLY static void **_Atomic gpu_vtable;
READ_MOSTLY static void *(*_Atomic real_allocate)(void *allocator, size_t alignment, size_t bytes,
                                                  const struct attributes *how);
READ_MOSTLY static void (*_Atomic real_deallocate)(void *allocator, void *block);
READ_MOSTLY static size_t (*_Atomic allocated_size)(const void *allocator, const void *block);
static int (*_Atomic memory_type)(const void *allocator);
READ_MOSTLY static void (*_Atomic real_execute)(void *operation, void *results, void *count,
                                                void *status);
static void (*_Atomic real_run_session)(void *, void *, void *, void *, int, void *, void *, int,
                                        void *, int, void *, void *);

/* Those of a tf.function or a session. */
static waiting_callers waiting;

struct execution {
    ledger_ref stack;
    void *pointers[9];
    int counts[3];
};

static void stop_waiting(void *execution) {
    callers_leave(&waiting, ((struct execution *)execution)->stack);
}

static void wait_for(void (*run)(void *), struct execution *execution) {
    execution->stack = callers_join(&waiting, &lending);
    run_watching_for_throw(run, stop_waiting, execution);
    stop_waiting(execution);
}

HOT static void run_operation(void *context) {
    void **p = ((struct execution *)context)->pointers;
    real_execute(p[0], p[1], p[2], p[3]);
}

HOT static void execute(void *operation, void *results, void *count, void *status) {
    wait_for(run_operation, &(struct execution){.pointers = {operation, results, count, status}});
}

static void run_graph(void *context) {
    void **p = ((struct execution *)context)->pointers;
    const int *n = ((struct execution *)context)->counts;
    real_run_session(p[0], p[1], p[2], p[3], n[0], p[4], p[5], n[1], p[6], n[2], p[7], p[8]);
}

static void run_session(void *session, void *options, void *inputs, void *input_values,
                        int input_count, void *outputs, void *output_values, int output_count,
                        void *targets, int target_count, void *metadata, void *status) {
    wait_for(run_graph,
             &(struct execution){.pointers = {session, options, inputs, input_values, outputs,
                                              output_values, targets, metadata, status},
                                 .counts = {input_count, output_count, target_count}});
}

static void borrow_stack(void) {
    struct call call;
    call_begin(&call, &lending, 0);
    record_lend_script_stack(&call, callers_only_stack(waiting));
    call_end(&call);
}

static struct pool *pool_of(const void *allocator) {
    int type = *(void **const *)allocator == gpu_vtable ? ON_DEVICE : memory_type(allocator);
    return type == ON_DEVICE ? &device_pool : type == PINNED ? &host_pool : NULL;
}

HOT static void *allocate(void *allocator, size_t alignment, size_t bytes,
                          const struct attributes *how) {
    struct pool *pool = pool_of(allocator);
    if (pool)
        borrow_stack();
    void *block = real_allocate(allocator, alignment, bytes, how);
    if (pool && block)
        pool_block_made(pool, (uintptr_t)block, allocated_size(allocator, block), 0);
    else if (pool && bytes && how->is_needed)
        pool_is_exhausted(pool, bytes);
    return block;
}

HOT static void deallocate(void *allocator, void *block) {
    if (pool_of(allocator))
        pool_block_freed(&device_pool, (uintptr_t)block);
    real_deallocate(allocator, block);
}

/* The symbol names the start of a vtable, two words before its functions. Another vendor's devices
 * have a class of their own, which is left alone. */
static bool hook_class(void **start) {
    return vtable_replace(start + 2, real_deallocate, deallocate) &&
           vtable_replace(start + 2, real_allocate, allocate);
}

static void lend_stacks(void) {
    static const struct diversion diversions[] = {
        {"TFE_Execute", "", "", execute, (void *_Atomic *)&real_execute, false},
        {"TF_SessionRun", "", "", run_session, (void *_Atomic *)&real_run_session, false}};
    real_execute = elf_find(diversions[0].start);
    real_run_session = elf_find(diversions[1].start);
    if (real_execute && real_run_session)
        imports_divert(diversions, COUNT_OF(diversions));
}

/* TensorFlow starts CUDA before it makes an allocator for it. */
static void survey(void) {
    static _Atomic bool is_done;
    const void *library = is_done || !elf_find("cuInit") ? NULL : elf_find(GPU_VTABLE);
    if (!library || atomic_exchange(&is_done, true))
        return;
    gpu_vtable = (void **)library + 2;
    real_allocate = elf_find_beside(library, ALLOCATE);
    real_deallocate = elf_find_beside(library, DEALLOCATE);
    allocated_size = elf_find_beside(library, ALLOCATED_SIZE);
    memory_type = elf_find_beside(library, MEMORY_TYPE);
    void **plain = elf_find_beside(library, PLAIN_VTABLE);
    if (real_allocate && real_deallocate && allocated_size && memory_type && plain &&
        hook_class((void **)library) && hook_class(plain)) {
        lend_stacks();
    } else {
        record_pool_hook(&device_pool, false);
        record_pool_hook(&host_pool, false);
    }
}

FRAMEWORK(.package = "/tensorflow/", .survey = survey);
