/* Attributes that the library needs because it lives in someone else's process. */
#pragma once

#define EXPORTED __attribute__((visibility("default")))

/* The default model may call malloc at a thread's first access. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* For code that runs before a sanitizer is ready, outside any thread that it knows, or that reads
 * other functions' frames. */
#define UNSANITIZED __attribute__((no_sanitize("address", "thread", "undefined")))

/* All that it calls is inlined into it, apart from what is marked otherwise. A FLAT function is
 * itself inlined into a HOT caller, which then pays only for the cases that it can meet. */
#define HOT __attribute__((flatten, noinline, hot))
#define FLAT __attribute__((flatten))
#define INLINE inline __attribute__((always_inline))
#define OUT_OF_LINE __attribute__((noinline))
#define COLD __attribute__((cold, noinline))
/* For a variable that most calls read, and few write. Together they fill a few cache lines, where
 * they would each have one, in a dozen pages. */
#define READ_MOSTLY __attribute__((section(".data.read_mostly")))
/* Its callers assume nothing about it: for a function that runs C code from assembly. */
#if __has_attribute(noipa)
#define OPAQUE __attribute__((noipa))
#else
#define OPAQUE OUT_OF_LINE
#endif
/* For the way through a creation and a release, where they save a tenth of a pool block's cost.
 * Elsewhere they have moved no figure. */
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { CACHE_LINE = 64 };

/* GCC's own gives a read's prefetch unless it is told the processor, and a line that another core
 * wrote would then have to be asked for twice. */
static inline void prefetch_to_write(const void *address) {
#if defined(__x86_64__)
    __asm__ volatile("prefetchw %a0" : : "p"(address));
#else
    __builtin_prefetch(address, 1);
#endif
}
