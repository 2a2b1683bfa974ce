#include "preload/apis/cuda/signatures.h"

#include "preload/apis/cuda/old_drivers.h"
#include "preload/stacks/key_cache.h"

#include <errno.h>

/* Since CUDA 12.4. A launch takes either kind of handle, and each call refuses the other's. */
#if CUDA_VERSION < 12040
CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size);
CUresult cuKernelGetParamInfo(struct CUkern_st *kernel, size_t index, size_t *offset, size_t *size);
#endif

READ_MOSTLY static _Atomic uint32_t era = 1;

void cuda_forget_functions(void) {
    atomic_fetch_add(&era, 1);
}

static uint64_t key_of(CUfunction function) {
    return key_fold(0, (uintptr_t)function, atomic_load_explicit(&era, memory_order_acquire));
}

void cuda_prefetch_signature(CUfunction function) {
    key_cache_prefetch(key_of(function));
}

static bool ask_sizes(const struct call *call, CUfunction function, bool is_kernel,
                      struct signature *signature) {
    for (signature->count = 0; signature->count < MOST_PARAMETERS; signature->count++) {
        size_t offset = 0;
        size_t size = 0;
        CUresult result = is_kernel ? ASK(call, CUDA_ERROR_NOT_FOUND, cuKernelGetParamInfo,
                                          (void *)function, signature->count, &offset, &size)
                                    : ASK(call, CUDA_ERROR_NOT_FOUND, cuFuncGetParamInfo, function,
                                          signature->count, &offset, &size);
        /* An index past the last parameter is an invalid value. */
        if (result != CUDA_SUCCESS)
            return result == CUDA_ERROR_INVALID_VALUE;
        signature->sizes[signature->count] = (uint16_t)size;
    }
    return false;
}

/* Between two launches a framework empties the nearer caches, and fetching a signature from the
 * ledger was a third of the cost of reading one. So most are packed into the cache's own value,
 * which is then odd, as no ledger_ref is. Each parameter has two bits for its size in words; or
 * LONG, and ten more. */
enum { IS_PACKED = 1, SHORT_BITS = 2, LONG = 3, LONG_BITS = 10 };

/* Returns 0 if it does not fit. */
static uint32_t pack(const struct signature *signature) {
    uint64_t packed = 0;
    for (size_t i = signature->count; i-- > 0;) {
        size_t words = signature->sizes[i] / sizeof(uint64_t);
        packed = words < LONG ? packed << SHORT_BITS | words
                              : (packed << LONG_BITS | words) << SHORT_BITS | LONG;
        if (words >> LONG_BITS || packed > UINT32_MAX >> 1)
            return 0;
    }
    return (uint32_t)packed << 1 | IS_PACKED;
}

static void read_packed(uint32_t packed, void **arguments, argument_reader *read, void *context) {
    for (packed >>= 1; packed; arguments++) {
        size_t words = packed & LONG;
        packed >>= SHORT_BITS;
        if (words == LONG) {
            words = packed % (1 << LONG_BITS);
            packed >>= LONG_BITS;
        }
        if (words)
            read(*arguments, words * sizeof(uint64_t), context);
    }
}

/* A packed signature, or one in the ledger; 0 without room. */
COLD static uint32_t learn(const void *real, const cuda_launch *launch, uint64_t key) {
    int saved_errno = errno;
    const struct call call = {.real = real};
    struct signature signature;
    bool is_known = ask_sizes(&call, launch->func, false, &signature) ||
                    ask_sizes(&call, launch->func, true, &signature) ||
                    cuda_probe_sizes(&call, launch, &signature);
    size_t size = offsetof(struct signature, sizes) +
                  (is_known ? signature.count * sizeof *signature.sizes : 0);
    signature.count = is_known ? signature.count : UNKNOWN_PARAMETERS;
    uint32_t value = is_known ? pack(&signature) : 0;
    value = value ? value : record_intern(LEDGER_STRING, &signature, size);
    if (value)
        key_cache_put(key, value);
    errno = saved_errno;
    return value;
}

bool cuda_read_parameters(const void *real, const cuda_launch *launch, argument_reader *read,
                          void *context) {
    uint64_t key = key_of(launch->func);
    uint32_t value = key_cache_get(key);
    value = value ? value : learn(real, launch, key);
    if (LIKELY(value & IS_PACKED)) {
        read_packed(value, launch->kernelParams, read, context);
        return true;
    }
    const struct signature *signature =
        (const void *)((const struct ledger_string *)ledger_at(value))->text;
    if (!value || signature->count == UNKNOWN_PARAMETERS)
        return false;
    for (size_t i = 0; i < signature->count; i++)
        if (signature->sizes[i] >= sizeof(CUdeviceptr))
            read(launch->kernelParams[i], signature->sizes[i], context);
    return true;
}
