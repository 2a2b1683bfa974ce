/* The frame of a CUDA test program: `program SCENARIO [fixed]`.
 *
 * A scenario leaks what it marks, unless it is run as `fixed`. A call that goes wrong is printed
 * and the scenario goes on, so that one run on a scarce GPU shows every difference. */
#pragma once

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <cuda.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MIB ((size_t)1 << 20)

#define EXPECT(call, result) expect((long)(call), (long)(result), #call, __LINE__)
#define OK(call) EXPECT(call, 0)
#define REQUIRE(condition) EXPECT(!(condition), 0)
#define IF_FIXED(call) (is_fixed ? OK(call) : (void)0)
#define IF_FAULTY(call, result) (is_fixed ? (void)0 : EXPECT(call, result))

#define SCENARIO(function) \
    { #function, function }
#define RUN_SCENARIOS(...)                                                      \
    int main(int argc, char **argv) {                                           \
        static const struct scenario scenarios[] = {__VA_ARGS__, {NULL, NULL}}; \
        return run_scenario(scenarios, argc, argv);                             \
    }

struct scenario {
    const char *name;
    void (*run)(void);
};

static bool is_fixed;
static int exit_status;

static inline void expect(long result, long expected, const char *call, int line) {
    if (result != expected) {
        printf("line %d: %s gave %ld, not %ld\n", line, call, result, expected);
        fflush(stdout);
        exit_status = 99;
    }
}

static inline void skip(const char *reason) {
    puts(reason);
    exit(77);
}

static inline int run_scenario(const struct scenario *scenario, int argc, char **argv) {
    is_fixed = argc > 2 && strcmp(argv[2], "fixed") == 0;
    for (; argc > 1 && scenario->name; scenario++) {
        if (strcmp(scenario->name, argv[1]) == 0) {
            scenario->run();
            return exit_status;
        }
    }
    puts("no such scenario");
    return 2;
}

/* Makes a device's primary context current, and keeps it, as the runtime does. */
static inline CUcontext use_device(CUdevice device) {
    CUcontext context = NULL;
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, device));
    OK(cuCtxSetCurrent(context));
    return context;
}

#ifndef __CUDACC__
static const CUmemAllocationProp on_device = {
    .type = CU_MEM_ALLOCATION_TYPE_PINNED,
    .requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
    .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0},
};

static const CUmemPoolProps pool_on_device = {
    .allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
    .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0},
};

static const char empty_kernel[] = ".version 8.0\n.target sm_75\n.address_size 64\n"
                                   ".visible .entry nothing() { ret; }\n";
#endif
