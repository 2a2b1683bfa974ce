#include "tool/base/clock.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { THREAD_STACK_BYTES = 1 << 20 };

int64_t ns_of(struct timespec time) {
    return time.tv_sec * SECOND + time.tv_nsec;
}

struct timespec timespec_of(int64_t ns) {
    return (struct timespec){.tv_sec = ns / SECOND, .tv_nsec = ns % SECOND};
}

int64_t clock_ns(clockid_t clock) {
    struct timespec time;
    return clock_gettime(clock, &time) == 0 ? ns_of(time) : -1;
}

int64_t now_ns(void) {
    return clock_ns(CLOCK_MONOTONIC);
}

void sleep_ns(int64_t duration) {
    struct timespec time = timespec_of(duration);
    if (duration > 0)
        nanosleep(&time, NULL);
}

void word_wait(_Atomic uint32_t *word, uint32_t seen, int64_t timeout) {
    struct timespec time = timespec_of(timeout);
    if (timeout > 0)
        syscall(SYS_futex, word, FUTEX_WAIT, seen, &time, NULL, 0);
}

static bool word_wake(_Atomic uint32_t *word) {
    return syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0) > 0;
}

bool word_store_and_wake(_Atomic uint32_t *word, uint32_t value) {
    atomic_store(word, value);
    return word_wake(word);
}

bool word_raise_and_wake(_Atomic uint32_t *word) {
    atomic_fetch_add(word, 1);
    return word_wake(word);
}

bool thread_start(void *(*run)(void *), void *argument) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    int error = pthread_create(&thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    return error == 0;
}
