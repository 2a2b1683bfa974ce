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

static const struct signature *signature_at(ledger_ref ref) {
    return ref ? (const void *)((const struct ledger_string *)ledger_at(ref))->text : NULL;
}

HOT const struct signature *cuda_known_signature(CUfunction function) {
    const struct signature *signature = signature_at(key_cache_get(key_of(function)));
    __builtin_prefetch(signature);
    return signature;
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

COLD static ledger_ref find_signature(const struct call *call, const cuda_launch *launch) {
    struct signature signature;
    bool is_known = ask_sizes(call, launch->func, false, &signature) ||
                    ask_sizes(call, launch->func, true, &signature) ||
                    cuda_probe_sizes(call, launch, &signature);
    size_t size = offsetof(struct signature, sizes) +
                  (is_known ? signature.count * sizeof *signature.sizes : 0);
    signature.count = is_known ? signature.count : UNKNOWN_PARAMETERS;
    return record_intern(LEDGER_STRING, &signature, size);
}

const struct signature *cuda_signature(const void *real, const cuda_launch *launch) {
    static const struct signature unknown = {.count = UNKNOWN_PARAMETERS};
    uint64_t key = key_of(launch->func);
    ledger_ref ref = key_cache_get(key);
    if (!ref) {
        int saved_errno = errno;
        if ((ref = find_signature(&(struct call){.real = real}, launch)))
            key_cache_put(key, ref);
        errno = saved_errno;
    }
    return ref ? signature_at(ref) : &unknown;
}
