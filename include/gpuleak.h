/* gpuleak.h: optional calls by which a C or C++ program tells gpuleak what it is doing, and checks
 * itself for leaks.
 *
 * There is nothing to link. Each function finds libgpuleak.so at run time if it was preloaded, and
 * otherwise does nothing and returns 0. All are thread-safe; none is for a signal handler. The
 * library exports each under the same name, for ctypes and the like.
 *
 * A handle is what the GPU API returned: a device pointer, a cl_mem, a stream, an event.
 *
 * SPDX-License-Identifier: MIT */
#ifndef GPULEAK_H
#define GPULEAK_H

#include <stddef.h>
#include <stdint.h>

#ifdef GPULEAK_IMPLEMENTATION
#define GPULEAK_API __attribute__((visibility("default")))
#else
#define GPULEAK_API static __inline__
#endif

/* 1 when the library is loaded. A test that checks for leaks should skip or fail without it. */
GPULEAK_API int gpuleak_is_active(void);

/* Writes a report, as SIGUSR1 does, and returns when it is written. */
GPULEAK_API void gpuleak_snapshot(void);

/* Names the time from now until the next phase. The text is copied. */
GPULEAK_API void gpuleak_phase(const char *name);

/* Gives a handle a name in reports. The text is copied. Returns 1 if the handle is live. */
GPULEAK_API int gpuleak_label(const void *handle, const char *label);

/* Says that a handle is kept on purpose, and so is no leak. Returns 1 if the handle is live. */
GPULEAK_API int gpuleak_keep(const void *handle);

/* Announce that the program's own pool has handed out a block, and has taken it back. Blocks get
 * stacks and verdicts as allocations do, and their bytes are not added to those of the pool. */
#ifdef GPULEAK_IMPLEMENTATION
GPULEAK_API void gpuleak_pool_alloc(const void *block, size_t bytes);
#else
/* A macro, so that a block's stack starts in the caller and not in this header. */
#define gpuleak_pool_alloc(block, bytes) (gpuleak_find_pool_alloc_()((block), (bytes)))
#endif
GPULEAK_API void gpuleak_pool_free(const void *block);

/* Marks the present moment. Marks cost nothing, and stay valid until the process ends or forks. */
GPULEAK_API uint64_t gpuleak_mark(void);

/* The handles that any thread made after a mark and that are still live, and their bytes. Those
 * that are kept on purpose, or that the CUDA runtime made for itself, are left out. */
GPULEAK_API uint64_t gpuleak_live_count_since(uint64_t mark);
GPULEAK_API uint64_t gpuleak_live_bytes_since(uint64_t mark);

/* Returns how many of those are leaks, and unless that is 0 reports them first. A pool's reserve, a
 * library's own objects and what is suppressed are no leaks. */
GPULEAK_API uint64_t gpuleak_check_since(uint64_t mark);

/* The same, but it writes no report. The report's opening sentences go into `text`, cut to fit. */
GPULEAK_API uint64_t gpuleak_explain_since(uint64_t mark, char *text, size_t size);

/* The most by which the bytes in use have risen since the last call. The first call returns 0. */
GPULEAK_API uint64_t gpuleak_take_peak(void);

/* For a notebook's kernel: Python's frames in `file` are those of this cell. */
GPULEAK_API void gpuleak_name_cell(const char *file, int number, const char *source);

#ifndef GPULEAK_IMPLEMENTATION
/* The rest of this file is not part of the interface. */

/* The functions are looked up by name because a program that is not position-independent fixes a
 * weak reference at 0 when it is linked. That to dlsym is weak since, before glibc 2.34, it is not
 * in libc. */
static void *gpuleak_dlsym_(void *scope, const char *name) __attribute__((weakref("dlsym")));
static char *gpuleak_dlerror_(void) __attribute__((weakref("dlerror")));

#ifdef __cplusplus
#define GPULEAK_NULL_ __null
#else
#define GPULEAK_NULL_ NULL
#endif

/* Looks a name up once. The cache holds its own address for a name that was not found. */
static __inline__ int gpuleak_find_(void **cache, const char *name, void *function) {
    void *found = __atomic_load_n(cache, __ATOMIC_RELAXED);
    if (!found) {
        if (gpuleak_dlsym_)
            found = gpuleak_dlsym_(GPULEAK_NULL_, name);
        if (!found && gpuleak_dlerror_)
            gpuleak_dlerror_();
        if (!found)
            found = cache;
        __atomic_store_n(cache, found, __ATOMIC_RELAXED);
    }
    __builtin_memcpy(function, &found, sizeof found);
    return found != cache ? 1 : 0;
}

#define GPULEAK_FORWARD_(name, arguments, otherwise) \
    static void *cache;                              \
    __typeof__(name) *function;                      \
    return gpuleak_find_(&cache, #name, &function) ? function arguments : otherwise

#define GPULEAK_FORWARD_VOID_(name, arguments)   \
    static void *cache;                          \
    __typeof__(name) *function;                  \
    if (gpuleak_find_(&cache, #name, &function)) \
    function arguments

GPULEAK_API int gpuleak_is_active(void) {
    GPULEAK_FORWARD_(gpuleak_is_active, (), 0);
}

GPULEAK_API void gpuleak_snapshot(void) {
    GPULEAK_FORWARD_VOID_(gpuleak_snapshot, ());
}

GPULEAK_API void gpuleak_phase(const char *name) {
    GPULEAK_FORWARD_VOID_(gpuleak_phase, (name));
}

GPULEAK_API int gpuleak_label(const void *handle, const char *label) {
    GPULEAK_FORWARD_(gpuleak_label, (handle, label), 0);
}

GPULEAK_API int gpuleak_keep(const void *handle) {
    GPULEAK_FORWARD_(gpuleak_keep, (handle), 0);
}

GPULEAK_API void gpuleak_ignore_block_(const void *block, size_t bytes) {
    (void)block;
    (void)bytes;
}

GPULEAK_API __typeof__(gpuleak_ignore_block_) *gpuleak_find_pool_alloc_(void) {
    static void *cache;
    __typeof__(gpuleak_ignore_block_) *function;
    return gpuleak_find_(&cache, "gpuleak_pool_alloc", &function) ? function
                                                                  : gpuleak_ignore_block_;
}

GPULEAK_API void gpuleak_pool_free(const void *block) {
    GPULEAK_FORWARD_VOID_(gpuleak_pool_free, (block));
}

GPULEAK_API uint64_t gpuleak_mark(void) {
    GPULEAK_FORWARD_(gpuleak_mark, (), 0);
}

GPULEAK_API uint64_t gpuleak_live_count_since(uint64_t mark) {
    GPULEAK_FORWARD_(gpuleak_live_count_since, (mark), 0);
}

GPULEAK_API uint64_t gpuleak_live_bytes_since(uint64_t mark) {
    GPULEAK_FORWARD_(gpuleak_live_bytes_since, (mark), 0);
}

GPULEAK_API uint64_t gpuleak_check_since(uint64_t mark) {
    GPULEAK_FORWARD_(gpuleak_check_since, (mark), 0);
}

GPULEAK_API uint64_t gpuleak_explain_since(uint64_t mark, char *text, size_t size) {
    GPULEAK_FORWARD_(gpuleak_explain_since, (mark, text, size), 0);
}

GPULEAK_API uint64_t gpuleak_take_peak(void) {
    GPULEAK_FORWARD_(gpuleak_take_peak, (), 0);
}

GPULEAK_API void gpuleak_name_cell(const char *file, int number, const char *source) {
    GPULEAK_FORWARD_VOID_(gpuleak_name_cell, (file, number, source));
}

#undef GPULEAK_FORWARD_
#undef GPULEAK_FORWARD_VOID_
#undef GPULEAK_NULL_
#endif

#undef GPULEAK_API
#endif
