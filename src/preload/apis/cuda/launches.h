/* What kernels and copies say about the use of blocks. Unless it says otherwise, each function runs
 * after a real call that succeeded, so its arguments are sound. None makes a call that a stream
 * capture forbids. */
#pragma once

#include "preload/apis/cuda/driver.h"
#include "preload/record/use.h"

/* For before the launch, during which it is fetched; 0 if it is not known yet. */
ledger_ref cuda_known_signature(CUfunction function);
void cuda_read_parameters(const void *real, CUfunction function, ledger_ref known_signature,
                          void **parameters, void **extra);

/* An address of 0 stands for host memory. Only a copy out of the device is work: another may be
 * filling a new block. */
static inline void cuda_copied(CUdeviceptr to, CUdeviceptr from, bool is_work) {
    if (is_work)
        use_count_command();
    if (use_is_wanted()) {
        use_address(to);
        use_address(from);
    }
}

/* What is uploaded may be a table of pointers. */
void cuda_uploaded(const void *real, const void *source, size_t bytes);

/* For before any code is unloaded: the address of a function may then be given to another. */
void cuda_forget_functions(void);

/* A graph uses what it names without a launch that we can read. It can name only blocks that were
 * there when it was last changed. */
void cuda_changed_graph(void);
void cuda_replayed_graph(void);
