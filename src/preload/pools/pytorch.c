/* PyTorch's caching allocator tells its profiler of every block, through a function that lies in
 * another of its libraries, whether or not the profiler is on. This stands in front of that. */
#include "preload/base/elf_lookup.h"
#include "preload/base/modules.h"
#include "preload/pools/blocks.h"

#include <string.h>
#include <sys/prctl.h>

/* c10::reportMemoryUsageToProfiler(void *, long, unsigned long, unsigned long, c10::Device) */
#define HOOK_SYMBOL "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"

enum { TORCH_CUDA = 1 };

/* A c10::Device is a type and an index, of a byte each, and travels in one register. The register
 * is passed on whole, in case a later version widens the index. */
typedef void report_usage(void *block, int64_t bytes, size_t allocated, size_t reserved,
                          uint64_t device);

__attribute__((visibility("default"))) report_usage pytorch_report_usage __asm__(HOOK_SYMBOL);

static report_usage *find_original(const void *caller) {
    static report_usage *_Atomic original;
    static _Atomic uint32_t original_epoch;
    uint32_t epoch = modules_epoch();
    report_usage *found = atomic_load(&original_epoch) == epoch ? atomic_load(&original) : NULL;
    if (!found) {
        found = elf_find_next(caller, HOOK_SYMBOL);
        atomic_store(&original, found);
        atomic_store(&original_epoch, epoch);
    }
    return found;
}

/* The thread that waits in backward() is not known here, and a guess could blame the wrong line. */
static void explain_autograd_thread(void) {
    static __thread bool is_checked __attribute__((tls_model("initial-exec")));
    static const char prefix[] = "pt_autograd";
    if (is_checked)
        return;
    is_checked = true;
    char name[16] = "";
    if (prctl(PR_GET_NAME, name) == 0 && strncmp(name, prefix, sizeof prefix - 1) == 0)
        record_notice(REMARK_AUTOGRAD_THREAD, NULL, 0);
}

void pytorch_report_usage(void *block, int64_t bytes, size_t allocated, size_t reserved,
                          uint64_t device) {
    static struct api allocate = {.name = "CUDACachingAllocator::allocate"};
    static struct api release = {.name = "CUDACachingAllocator::free"};
    if ((uint8_t)device == TORCH_CUDA && startup_options()->pools) {
        if (bytes > 0) {
            pool_block_made(&allocate, (struct key){(uintptr_t)block, SCOPE_POOL_BLOCK},
                            (uint64_t)bytes, recorder_device(API_CUDA, (int8_t)(device >> 8)));
            explain_autograd_thread();
        } else {
            pool_block_freed(&release, (struct key){(uintptr_t)block, SCOPE_POOL_BLOCK});
        }
    }
    report_usage *original = find_original(__builtin_return_address(0));
    if (original)
        original(block, bytes, allocated, reserved, device);
}
