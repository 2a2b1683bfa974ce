/* A benchmark's worker: it reads `command number` lines, and answers each with one figure. Staying
 * alive lets the runner alternate between variants every few milliseconds, so that whatever else
 * the machine does falls on all of them alike. */
#pragma once

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define CHECK(call) ((call) == 0 ? (void)0 : fail(#call))
#define NOINLINE __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("")

/* With the frames of libc, of main and of a command, each call is made 32 frames deep. */
enum { ADDED_FRAMES = 25, SLICE_NS = 8000000 };

struct command {
    const char *name;
    double (*run)(long number);
};

static inline void fail(const char *call) {
    fprintf(stderr, "failed: %s\n", call);
    exit(1);
}

static inline double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

/* Nanoseconds for each of the `count` operations of a batch, once the caches are warm. */
__attribute__((unused)) static NOINLINE double time_batches(void (*batch)(long count), long count) {
    double start = 0, elapsed = 0;
    volatile long batches = -1; /* so that the warm-up is not peeled off, to a stack of its own */
    do {
        batch(count);
        if (++batches == 0)
            start = now_ns();
        else
            elapsed = now_ns() - start;
    } while (elapsed < SLICE_NS);
    return elapsed / (double)(batches * count);
}

/* Defines the command `time_BATCH`. */
#define TIMED(batch)                         \
    static double time_##batch(long count) { \
        return time_batches(batch, count);   \
    }

static NOINLINE double run_deep(const struct command *command, long number, int frames) {
    double figure = frames ? run_deep(command, number, frames - 1) : command->run(number);
    NO_TAIL_CALL();
    return figure;
}

/* Where the heap's blocks fall in the caches is worth several per cent, and preloading any library
 * moves them. So each process starts its heap somewhere else, and the median is free of that. */
__attribute__((constructor)) static void shift_heap(void) {
    static void *volatile padding;
    padding = malloc(1 + (size_t)now_ns() / 16 % 65536);
    (void)padding;
}

/* Cores differ, so every worker's main thread runs on the same one: the last. */
static inline void pin_thread(void) {
    cpu_set_t cores;
    CHECK(sched_getaffinity(0, sizeof cores, &cores));
    for (int core = 0; CPU_COUNT(&cores) > 1; core++)
        CPU_CLR(core, &cores);
    CHECK(sched_setaffinity(0, sizeof cores, &cores));
}

/* Each table ends with an empty row. A request's third word, if any, says which it is for. */
static inline void serve_each(const struct command *const *tables) {
    char line[80];
    pin_thread();
    for (puts("= 0"); fflush(stdout) == 0 && fgets(line, sizeof line, stdin);) {
        char *rest = line;
        const char *name = strsep(&rest, " ");
        const char *number = strsep(&rest, " ");
        const struct command *command = tables[rest ? strtol(rest, NULL, 10) : 0];
        while (command && command->name && strcmp(command->name, name) != 0)
            command++;
        if (!command || !command->name || !number)
            fail(line);
        printf("= %f\n", run_deep(command, strtol(number, NULL, 10), ADDED_FRAMES));
    }
}

static inline void serve(const struct command *commands) {
    serve_each(&commands);
}
