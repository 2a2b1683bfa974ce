/* Usage: growth_shapes SHAPE [wait]
 * Allocates in one of the shapes that verdicts tell apart. With `wait` it pauses before it ends. */
#define _GNU_SOURCE
#include "opencl_setup.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { STEPS = 200, BYTES = 32768 };

static struct opencl cl;
static cl_mem kept[16 * STEPS];
static int kept_count;

static void keep(size_t bytes) {
    kept[kept_count] = clCreateBuffer(cl.context, 0, bytes, NULL, NULL); /* @keep */
    REQUIRE(kept[kept_count++]);
}

static void release_down_to(int count) {
    while (kept_count > count)
        CL_OK(clReleaseMemObject(kept[--kept_count]));
}

/* By CPU time, so that it is the same work on a loaded machine. */
static void compute(double seconds) {
    clock_t end = clock() + (clock_t)(seconds * CLOCKS_PER_SEC);
    while (clock() < end) {
    }
}

static void use_a_temporary(void) {
    CL_OK(clReleaseMemObject(clCreateBuffer(cl.context, 0, BYTES, NULL, NULL)));
}

static void use_all(void) {
    char byte = 0;
    for (int i = 0; i < kept_count; i++)
        CL_OK(clEnqueueReadBuffer(cl.queue, kept[i], CL_TRUE, 0, 1, &byte, 0, NULL, NULL));
}

static void keep_many(int count) {
    while (count--)
        keep(BYTES);
}

static void tight_leak(void) {
    keep_many(STEPS);
}

static void leak(void) {
    for (int step = 0; step < STEPS; step++) {
        keep(BYTES);
        use_a_temporary();
        compute(0.0002);
    }
}

static void leak_then_sleep(void) {
    leak();
    usleep(600000);
}

static void leak_then_teardown(void) {
    static cl_mem others[100000];
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        others[i] = clCreateBuffer(cl.context, 0, 16, NULL, NULL);
    tight_leak();
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        CL_OK(clReleaseMemObject(others[i]));
}

/* Every step makes a buffer at the same site, and one in `period` from `start` on is lost. */
static void lose_some(int start, int period) {
    for (int step = 0; step < 10 * STEPS; step++) {
        keep(BYTES);
        if (step < start || step % period)
            release_down_to(kept_count - 1);
    }
}

static void rare_leak(void) {
    lose_some(0, 170);
}

static void late_leak(void) {
    lose_some(19 * STEPS / 2, 2);
}

static void one_late_allocation(void) {
    lose_some(9 * STEPS, 9 * STEPS);
}

static void saw_rising_by(int rise) {
    for (int tooth = 0; tooth < 100; tooth++) {
        release_down_to(rise * tooth);
        keep_many(30);
    }
}

static void rising_sawtooth(void) {
    saw_rising_by(2);
}

static void sawtooth(void) {
    saw_rising_by(0);
}

static void bursts(void) {
    for (int step = 0; step < STEPS; step++) {
        keep_many(step % 25 ? 0 : 20);
        use_a_temporary();
        compute(0.0002);
    }
}

static void enlarged_buffer(void) {
    for (int step = 1; step <= STEPS; step++) {
        release_down_to(0);
        keep((size_t)step * BYTES);
        use_a_temporary();
        compute(0.0002);
    }
}

static void hoard_without_work(void) {
    for (int step = 0; step < STEPS; step++) {
        keep(BYTES);
        usleep(1000);
    }
    release_down_to(0);
}

static int linger(void *unused) {
    (void)unused;
    return (int)sleep(2);
}

/* A child that shares its memory keeps that mapped, as a driver does while it cleans up. */
static void hoard_then_die_slowly(void) {
    static _Alignas(16) char stack[1 << 16];
    for (int step = 0; step < STEPS; step++) {
        keep(BYTES);
        usleep(10000);
    }
    REQUIRE(clone(linger, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL) > 0);
    raise(SIGKILL);
}

static void freed_at_shutdown(void) {
    leak();
    release_down_to(0);
}

static void weights_then_compute(void) {
    keep_many(50);
    use_all();
}

static void weights_then_idle(void) {
    for (int layer = 0; layer < 16; layer++) {
        keep(64 << 20);
        usleep(2000);
    }
    usleep(600000);
    release_down_to(0);
}

static void weights_then_requests(void) {
    keep_many(50);
    for (int step = 0; step < STEPS; step++) {
        use_a_temporary();
        usleep(500);
    }
}

static void cache_that_fills_among_requests(void) {
    for (int step = 0; step < STEPS; step++) {
        use_a_temporary();
        if (step < STEPS / 10)
            keep(BYTES);
        use_all();
    }
}

static void evicting_cache(void) {
    for (int step = 0; step < STEPS; step++) {
        release_down_to(STEPS / 4);
        keep(BYTES);
        use_all();
    }
}

static void used_then_freed(void) {
    weights_then_compute();
    release_down_to(0);
}

static void freed_at_once(void) {
    keep_many(STEPS);
    release_down_to(0);
}

#define SHAPE(function) \
    { #function, function }

static const struct {
    const char *name;
    void (*run)(void);
} shapes[] = {
    SHAPE(tight_leak),
    SHAPE(leak),
    SHAPE(leak_then_sleep),
    SHAPE(leak_then_teardown),
    SHAPE(rare_leak),
    SHAPE(late_leak),
    SHAPE(one_late_allocation),
    SHAPE(rising_sawtooth),
    SHAPE(sawtooth),
    SHAPE(bursts),
    SHAPE(enlarged_buffer),
    SHAPE(freed_at_shutdown),
    SHAPE(hoard_without_work),
    SHAPE(hoard_then_die_slowly),
    SHAPE(weights_then_compute),
    SHAPE(weights_then_idle),
    SHAPE(weights_then_requests),
    SHAPE(cache_that_fills_among_requests),
    SHAPE(evicting_cache),
    SHAPE(used_then_freed),
    SHAPE(freed_at_once),
};

int main(int argc, char **argv) {
    size_t shape = 0;
    REQUIRE(argc > 1);
    while (strcmp(shapes[shape].name, argv[1]) != 0)
        REQUIRE(++shape < sizeof shapes / sizeof *shapes);
    cl = opencl_open();
    shapes[shape].run();
    if (argc > 2)
        pause_at("ready");
    opencl_close(cl);
    return 0;
}
