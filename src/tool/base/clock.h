/* Clocks, waits and threads for the reporter. Times are nanoseconds. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define MILLISECOND INT64_C(1000000)
#define SECOND (1000 * MILLISECOND)

static inline int64_t ns_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t ns_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* -1 if the clock cannot be read. */
int64_t clock_ns(clockid_t clock);
int64_t now_ns(void);
int64_t ns_of(struct timespec time);
struct timespec timespec_of(int64_t ns);
void sleep_ns(int64_t duration);

/* Waits while a word, which may be shared with another process, holds `seen`. */
void word_wait(_Atomic uint32_t *word, uint32_t seen, int64_t timeout);

/* These return whether anyone was waiting. */
bool word_store_and_wake(_Atomic uint32_t *word, uint32_t value);
bool word_raise_and_wake(_Atomic uint32_t *word);

/* Starts a thread that runs until the process ends. It fails under a low limit on processes. */
bool thread_start(void *(*run)(void *), void *argument);
