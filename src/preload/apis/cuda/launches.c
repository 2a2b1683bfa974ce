#include "preload/apis/cuda/launches.h"

#include "preload/stacks/key_cache.h"

#include <errno.h>

enum { STORED_PARAMETERS = 56 };

/* Since CUDA 12.4. A launch takes either kind of handle, and each call refuses the other's. */
#if CUDA_VERSION < 12040
CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size);
CUresult cuKernelGetParamInfo(struct CUkern_st *kernel, size_t index, size_t *offset, size_t *size);
#endif

/* Kept in the ledger as a string, up to its last size. Kernels have few distinct ones. */
struct signature {
    uint16_t count; /* STORED_PARAMETERS when there may be more */
    uint16_t is_kernel;
    uint16_t sizes[STORED_PARAMETERS];
};

READ_MOSTLY static _Atomic uint32_t era = 1;
static _Atomic uint64_t graphs_serial;

void cuda_forget_functions(void) {
    atomic_fetch_add(&era, 1);
}

void cuda_changed_graph(void) {
    graphs_serial = recorder.serial;
}

void cuda_replayed_graph(void) {
    use_count_command();
    use_escapes_up_to(graphs_serial);
}

/* Where a device has no concurrent managed access, as on a Jetson and under WSL2, the CPU may not
 * touch managed memory while any thread's kernel runs. */
static bool cpu_may_read(const void *real, const void *source) {
    const struct call *call = &(struct call){.real = real};
    CUpointer_attribute questions[] = {CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                       CU_POINTER_ATTRIBUTE_MEMORY_TYPE};
    unsigned is_managed = 0;
    unsigned type = 0;
    CUdevice device = 0;
    int is_concurrent = 0;
    ASK(call, CUDA_ERROR_NOT_FOUND, cuPointerGetAttributes, COUNT_OF(questions), questions,
        (void *[]){&is_managed, &type}, (CUdeviceptr)source);
    if (!is_managed)
        return type != CU_MEMORYTYPE_DEVICE;
    return DRIVER(call, cuCtxGetDevice, &device) &&
           DRIVER(call, cuDeviceGetAttribute, &is_concurrent,
                  CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, device) &&
           is_concurrent;
}

void cuda_uploaded(const void *real, const void *source, size_t bytes) {
    if (bytes < sizeof(CUdeviceptr) || !use_may_escape())
        return;
    int saved_errno = errno;
    if (cpu_may_read(real, source))
        use_escapes_in(source, bytes);
    else
        use_escapes_up_to(recorder.serial);
    errno = saved_errno;
}

static CUresult ask_size(const void *real, CUfunction function, bool is_kernel, size_t index,
                         size_t *size) {
    const struct call *call = &(struct call){.real = real};
    size_t offset = 0;
    int saved_errno = errno;
    CUresult result = is_kernel ? ASK(call, CUDA_ERROR_NOT_FOUND, cuKernelGetParamInfo,
                                      (void *)function, index, &offset, size)
                                : ASK(call, CUDA_ERROR_NOT_FOUND, cuFuncGetParamInfo, function,
                                      index, &offset, size);
    errno = saved_errno;
    return result;
}

static uint64_t key_of(CUfunction function) {
    return key_fold(0, (uintptr_t)function, atomic_load_explicit(&era, memory_order_acquire));
}

HOT ledger_ref cuda_known_signature(CUfunction function) {
    ledger_ref ref = key_cache_get(key_of(function));
    __builtin_prefetch(((const struct ledger_string *)ledger_at(ref))->text);
    return ref;
}

COLD static ledger_ref ask_signature(const void *real, CUfunction function) {
    uint64_t key = key_of(function);
    struct signature signature = {0};
    size_t size = 0;
    CUresult result = ask_size(real, function, false, 0, &size);
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_INVALID_VALUE) {
        signature.is_kernel = true;
        result = ask_size(real, function, true, 0, &size);
    }
    /* An index past the last parameter is an invalid value. */
    while (result == CUDA_SUCCESS && signature.count < STORED_PARAMETERS) {
        signature.sizes[signature.count++] = (uint16_t)size;
        result = ask_size(real, function, signature.is_kernel, signature.count, &size);
    }
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_INVALID_VALUE)
        return 0;
    ledger_ref ref = record_intern(LEDGER_STRING, &signature,
                                   offsetof(struct signature, sizes) +
                                       signature.count * sizeof *signature.sizes);
    if (ref)
        key_cache_put(key, ref);
    return ref;
}

OUT_OF_LINE static void read_buffer(void **extra) {
    const void *buffer = NULL;
    size_t size = 0;
    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size = *(const size_t *)extra[1];
    }
    use_words(buffer, buffer ? size : 0);
}

COLD static void read_further(const void *real, CUfunction function, bool is_kernel,
                              void **parameters) {
    size_t size = 0;
    for (size_t i = STORED_PARAMETERS;
         ask_size(real, function, is_kernel, i, &size) == CUDA_SUCCESS; i++)
        use_words(parameters[i], size);
}

static void read_each(const void *real, CUfunction function, ledger_ref ref, void **parameters) {
    if (UNLIKELY(!ref) && !(ref = ask_signature(real, function))) {
        use_escapes_up_to(recorder.serial);
        return;
    }
    const struct signature *signature =
        (const void *)((struct ledger_string *)ledger_at(ref))->text;
    for (size_t i = 0; i < signature->count; i++)
        use_words(parameters[i], signature->sizes[i]);
    if (signature->count == STORED_PARAMETERS)
        read_further(real, function, signature->is_kernel, parameters);
}

HOT void cuda_read_parameters(const void *real, CUfunction function, ledger_ref known_signature,
                              void **parameters, void **extra) {
    if (parameters)
        read_each(real, function, known_signature, parameters);
    else if (extra)
        read_buffer(extra);
}
