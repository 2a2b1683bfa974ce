/* PyTorch's caching allocators. That of the device tells the profiler of every block, through
 * functions in another of its libraries, whether or not the profiler is on: we stand in front of
 * those. That of pinned memory has virtual functions. */
#include "preload/base/elf_file.h"
#include "preload/pools/blocks.h"
#include "preload/pools/framework.h"
#include "preload/pools/interposed.h"
#include "preload/pools/pytorch_tensors.h"
#include "preload/pools/vtables.h"

#include <stdlib.h>
#include <string.h>

/* c10::reportMemoryUsageToProfiler, c10::reportOutOfMemoryToProfiler and at::setHostAllocator */
#define REPORT_USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define REPORT_FAILURE "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"
#define SET_HOST_ALLOCATOR "_ZN2at16setHostAllocatorEN3c1010DeviceTypeEPNS_13HostAllocatorEh"
/* at::cuda::getCachingHostAllocator, which versions before 2.8 have in its place. */
#define GET_HOST_ALLOCATOR "_ZN2at4cuda23getCachingHostAllocatorEv"

enum { TORCH_CUDA = 1, ALLOCATE_SLOT = 2, FREE_SLOT = 3 };

READ_MOSTLY static struct pool device_pool = DEVICE_POOL("PyTorch", API_CUDA);
static struct pool pinned_pool = HOST_POOL("PyTorch", API_CUDA);

/* A c10::Device is a type and an index, of a byte each, and travels in one register. The register
 * is passed on whole, in case a later version widens the index. */
EXPORTED void pytorch_report_usage(void *block, int64_t bytes, size_t allocated, size_t reserved,
                                   uint64_t device) __asm__(REPORT_USAGE);
EXPORTED void pytorch_report_failure(int64_t bytes, size_t allocated, size_t reserved,
                                     uint64_t device) __asm__(REPORT_FAILURE);
EXPORTED void pytorch_set_host_allocator(uint64_t device_type, void **allocator,
                                         uint64_t priority) __asm__(SET_HOST_ALLOCATOR);

static bool is_watched(uint64_t device) {
    return (uint8_t)device == TORCH_CUDA && startup_options()->pools;
}

void pytorch_report_usage(void *block, int64_t bytes, size_t allocated, size_t reserved,
                          uint64_t device) {
    if (is_watched(device) && bytes > 0) {
        pool_block_made(&device_pool, (uintptr_t)block, (uint64_t)bytes,
                        recorder_device(API_CUDA, (int8_t)(device >> 8)));
        if (bytes >= LEAST_DESCRIBED_BYTES)
            pytorch_describe_block((uintptr_t)block, (uint64_t)bytes);
    } else if (is_watched(device)) {
        pool_block_freed(&device_pool, (uintptr_t)block);
    }
    __auto_type original = ORIGINAL(pytorch_report_usage, REPORT_USAGE);
    if (original)
        original(block, bytes, allocated, reserved, device);
}

void pytorch_report_failure(int64_t bytes, size_t allocated, size_t reserved, uint64_t device) {
    if (is_watched(device))
        pool_is_exhausted(&device_pool, (uint64_t)bytes);
    __auto_type original = ORIGINAL(pytorch_report_failure, REPORT_FAILURE);
    if (original)
        original(bytes, allocated, reserved, device);
}

/* The start of an at::HostBlock. */
struct host_block {
    pthread_mutex_t mutex;
    size_t bytes;
    void *address;
};

struct host_allocation {
    void *address;
    struct host_block *block;
};

static struct host_allocation (*real_allocate)(void *allocator, size_t bytes);
static void (*real_free)(void *allocator, struct host_block *block);

static struct host_allocation allocate_pinned(void *allocator, size_t bytes) {
    struct host_allocation made = real_allocate(allocator, bytes);
    if (made.block && made.block->address == made.address && made.block->bytes >= bytes)
        pool_block_made(&pinned_pool, (uintptr_t)made.address, made.block->bytes, 0);
    return made;
}

static void free_pinned(void *allocator, struct host_block *block) {
    if (block)
        pool_block_freed(&pinned_pool, (uintptr_t)block->address);
    real_free(allocator, block);
}

/* The allocator starts with a pointer to its implementation. */
static void hook_pinned(void **allocator) {
    if (real_allocate || !strstr(vtable_class_of(allocator), "CUDACachingHostAllocator"))
        return;
    void **vtable = strstr(vtable_class_of(allocator[1]), "CUDACachingHostAllocatorImpl")
                        ? *(void ***)allocator[1]
                        : NULL;
    if (!vtable || !elf_file_function_ends_in(vtable[ALLOCATE_SLOT], "8allocateEm") ||
        !elf_file_function_ends_in(vtable[FREE_SLOT], "4freeEPv")) {
        record_pool_hook(&pinned_pool, false);
        return;
    }
    real_allocate = vtable[ALLOCATE_SLOT];
    real_free = vtable[FREE_SLOT];
    if (!patch_slot(&vtable[FREE_SLOT], free_pinned) ||
        !patch_slot(&vtable[ALLOCATE_SLOT], allocate_pinned))
        record_pool_hook(&pinned_pool, false);
}

void pytorch_set_host_allocator(uint64_t device_type, void **allocator, uint64_t priority) {
    if (is_watched(device_type))
        hook_pinned(allocator);
    __auto_type original = ORIGINAL(pytorch_set_host_allocator, SET_HOST_ALLOCATOR);
    if (original)
        original(device_type, allocator, priority);
}

static void survey(void) {
    static _Atomic bool is_done;
    if (is_done || !elf_find(REPORT_USAGE))
        return;
    is_done = true;
    /* Without its cache, each tensor is a call of the driver's, which we see. */
    const char *uncached = getenv("PYTORCH_NO_CUDA_MEMORY_CACHING");
    if (uncached && strcmp(uncached, "0") != 0)
        record_pool_hook(&device_pool, true);
    void **(*get_allocator)(void) =
        elf_find(SET_HOST_ALLOCATOR) ? NULL : elf_find(GET_HOST_ALLOCATOR);
    if (get_allocator)
        hook_pinned(get_allocator());
}

FRAMEWORK(.survey = survey);
