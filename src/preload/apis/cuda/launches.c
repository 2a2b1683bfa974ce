#include "preload/apis/cuda/launches.h"

#include "preload/record/timeline.h"

OUT_OF_LINE static void read_buffer(void **extra, argument_reader *read, void *context) {
    const void *buffer = NULL;
    size_t size = 0;
    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size = *(const size_t *)extra[1];
    }
    read(buffer, buffer ? size : 0, context);
}

bool cuda_read_arguments(const void *real, const cuda_launch *launch, argument_reader *read,
                         void *context) {
    if (launch->kernelParams)
        return cuda_read_parameters(real, launch, read, context);
    if (launch->extra)
        read_buffer(launch->extra, read, context);
    return true;
}

static void use_argument(const void *bytes, size_t size, void *context) {
    uint64_t *parameter = context;
    use_words(bytes, size, parameter ? ++*parameter : 0);
}

/* The search for padding is kept apart, so that the usual case is short. */
OUT_OF_LINE static bool use_for_timeline(const void *real, const cuda_launch *launch) {
    uint64_t parameter = (uintptr_t)launch->func * MOST_PARAMETERS;
    return cuda_read_arguments(real, launch, use_argument, &parameter);
}

HOT void cuda_launched_kernel(const void *real, const cuda_launch *launch) {
    bool is_read = UNLIKELY(timeline_is_open())
                       ? use_for_timeline(real, launch)
                       : cuda_read_arguments(real, launch, use_argument, NULL);
    if (!is_read)
        use_escapes_up_to(recorder.serial, UNSEEN_PARAMETERS);
}
