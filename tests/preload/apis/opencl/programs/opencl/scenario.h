/* Runs one named scenario: `program NAME` leaks, and `program NAME fixed` is its correct twin. */
#pragma once

#include "opencl_setup.h"

#include <stdbool.h>
#include <string.h>

static struct opencl cl;
static bool fixed;

struct scenario {
    const char *name;
    void (*run)(void);
};

#define SCENARIO(function) \
    { #function, function }
#define IF_FIXED(call) (fixed ? CL_OK(call) : (void)0)

static inline cl_mem new_buffer(size_t bytes) {
    cl_mem buffer = clCreateBuffer(cl.context, CL_MEM_READ_WRITE, bytes, NULL, NULL);
    REQUIRE(buffer);
    return buffer;
}

static inline cl_mem new_sub_buffer(cl_mem parent, size_t bytes) {
    cl_buffer_region region = {0, bytes};
    cl_mem view = clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL);
    REQUIRE(view);
    return view;
}

static inline int run_scenario(int argc, char **argv, const struct scenario *scenarios) {
    REQUIRE(argc > 1);
    while (scenarios->name && strcmp(scenarios->name, argv[1]) != 0)
        scenarios++;
    REQUIRE(scenarios->name);
    fixed = argc > 2;
#ifdef WITHOUT_DEVICE
    scenarios->run();
#else
    cl = opencl_open();
    scenarios->run();
    opencl_close(cl);
#endif
    return 0;
}

#define RUN_SCENARIOS(...)                                                      \
    int main(int argc, char **argv) {                                           \
        static const struct scenario scenarios[] = {__VA_ARGS__, {NULL, NULL}}; \
        return run_scenario(argc, argv, scenarios);                             \
    }
