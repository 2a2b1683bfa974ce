#include "preload/apis/cuda/launches.h"

#include <errno.h>

enum { CACHED_FUNCTIONS = 2048, CACHED_PARAMETERS = 56 };

/* Since CUDA 12.4. A launch takes either kind of handle, and each call refuses the other's. */
#if CUDA_VERSION < 12040
CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size);
CUresult cuKernelGetParamInfo(struct CUkern_st *kernel, size_t index, size_t *offset, size_t *size);
#endif

struct signature {
    CUfunction function;
    uint32_t era;
    uint16_t count; /* CACHED_PARAMETERS when there may be more */
    bool is_kernel;
    uint16_t sizes[CACHED_PARAMETERS];
};

/* Under the recorder's lock, which a forked child resets. */
static struct signature signatures[CACHED_FUNCTIONS];
static _Atomic uint32_t era = 1;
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

static CUresult ask_size(const struct call *call, const struct signature *signature, size_t index,
                         size_t *size) {
    size_t offset = 0;
    if (signature->is_kernel)
        return ASK(call, CUDA_ERROR_NOT_FOUND, cuKernelGetParamInfo, (void *)signature->function,
                   index, &offset, size);
    return ASK(call, CUDA_ERROR_NOT_FOUND, cuFuncGetParamInfo, signature->function, index, &offset,
               size);
}

COLD static bool ask_signature(const struct call *call, struct signature *signature) {
    size_t size = 0;
    CUresult result = ask_size(call, signature, 0, &size);
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_INVALID_VALUE) {
        signature->is_kernel = true;
        result = ask_size(call, signature, 0, &size);
    }
    /* An index past the last parameter is an invalid value. */
    while (result == CUDA_SUCCESS && signature->count < CACHED_PARAMETERS) {
        signature->sizes[signature->count++] = (uint16_t)size;
        result = ask_size(call, signature, signature->count, &size);
    }
    return result == CUDA_SUCCESS || result == CUDA_ERROR_INVALID_VALUE;
}

static bool find_signature(const struct call *call, CUfunction function, struct signature *found) {
    struct signature *slot =
        &signatures[((uintptr_t)function * 0x9e3779b97f4a7c15 >> 32) % CACHED_FUNCTIONS];
    uint32_t now = atomic_load_explicit(&era, memory_order_acquire);
    recorder_lock();
    *found = *slot;
    recorder_unlock();
    if (found->function == function && found->era == now)
        return true;
    *found = (struct signature){.function = function, .era = now};
    if (!ask_signature(call, found))
        return false;
    recorder_lock();
    *slot = *found;
    recorder_unlock();
    return true;
}

static void read_buffer(void **extra) {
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

static void read_each(const struct call *call, CUfunction function, void **parameters) {
    struct signature signature;
    if (!find_signature(call, function, &signature)) {
        use_escapes_up_to(recorder.serial);
        return;
    }
    for (size_t i = 0; i < signature.count; i++)
        use_words(parameters[i], signature.sizes[i]);
    size_t size = 0;
    for (size_t i = CACHED_PARAMETERS; signature.count == CACHED_PARAMETERS &&
                                       ask_size(call, &signature, i, &size) == CUDA_SUCCESS;
         i++)
        use_words(parameters[i], size);
}

OUT_OF_LINE void cuda_read_parameters(const void *real, CUfunction function, void **parameters,
                                      void **extra) {
    int saved_errno = errno;
    if (parameters)
        read_each(&(struct call){.real = real}, function, parameters);
    else if (extra)
        read_buffer(extra);
    errno = saved_errno;
}
