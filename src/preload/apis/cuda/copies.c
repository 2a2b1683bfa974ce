#include "preload/apis/cuda/copies.h"

#include "preload/apis/cuda/launches.h"

#include <errno.h>

enum place { ON_HOST, ON_DEVICE, MANAGED };

/* The driver answers for any address: ordinary host memory has no type. */
static enum place place_of(const struct call *call, CUdeviceptr address) {
    CUpointer_attribute questions[] = {CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                       CU_POINTER_ATTRIBUTE_MEMORY_TYPE};
    unsigned is_managed = 0;
    unsigned type = 0;
    ASK(call, CUDA_ERROR_NOT_FOUND, cuPointerGetAttributes, COUNT_OF(questions), questions,
        (void *[]){&is_managed, &type}, address);
    return is_managed ? MANAGED : type == CU_MEMORYTYPE_DEVICE ? ON_DEVICE : ON_HOST;
}

static void read_upload(const struct call *call, CUdeviceptr from, size_t bytes, enum place place) {
    CUdevice device = 0;
    if (place == ON_HOST || (place == MANAGED && DRIVER(call, cuCtxGetDevice, &device) &&
                             !cuda_guards_managed(call, device)))
        use_escapes_in((const void *)from, bytes);
    else
        use_escapes_up_to(recorder.serial, UNSEEN_UNREADABLE);
}

void cuda_copied(const void *real, CUstream stream, CUdeviceptr to, CUdeviceptr from, size_t bytes,
                 CUmemorytype source) {
    if (!recorder_is_started())
        return;
    const struct call call = {.real = real};
    int saved_errno = errno;
    bool may_be_table = to && bytes >= sizeof(CUdeviceptr) && use_may_escape();
    bool is_upload = source == CU_MEMORYTYPE_HOST;
    enum place place = source == CU_MEMORYTYPE_UNIFIED || (is_upload && may_be_table)
                           ? place_of(&call, from)
                           : ON_DEVICE;
    if (!is_upload && place != ON_HOST)
        use_count_command();
    else if (may_be_table)
        read_upload(&call, from, bytes, place);
    cuda_filled(real, stream, to);
    if (use_is_wanted())
        use_address(from);
    errno = saved_errno;
}

void cuda_filled(const void *real, CUstream stream, CUdeviceptr address) {
    cuda_works_on(real, stream);
    if (use_is_wanted())
        use_address(address);
}

/* A batch may have thousands of copies, so the driver is asked about each only beside a pile. */
void cuda_copied_batch(const void *real, CUstream stream, const CUdeviceptr *to,
                       const CUdeviceptr *from, const size_t *bytes, size_t count) {
    for (size_t i = 0; i < count && (!i || use_is_wanted()); i++)
        cuda_copied(real, stream, to[i], from[i], bytes[i], CU_MEMORYTYPE_UNIFIED);
}

void cuda_ran_list(const void *real, CUstream stream, const void *list, size_t size) {
    use_count_command();
    cuda_works_on(real, stream);
    if (use_is_wanted())
        use_words(list, size, 0);
}
