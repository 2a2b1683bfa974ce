/* OpenCL programs in C, each modelled on a public bug report. */
#include "../signals.h"

static void enqueue_add(cl_mem to, cl_mem from, const cl_event *after, cl_event *done) {
    size_t items = 256;
    cl_uint waits = after ? 1 : 0;
    CL_OK(clSetKernelArg(add_kernel, 0, sizeof(cl_mem), &to));
    CL_OK(clSetKernelArg(add_kernel, 1, sizeof(cl_mem), &from));
    CL_OK(clEnqueueNDRangeKernel(gpu.queue, add_kernel, 1, NULL, &items, NULL, waits, after, done));
}

/* Chains two kernels with an event, and releases only the event of the second.
 * https://github.com/clMathLibraries/clBLAS/issues/296 */
static void leak_event_between_two_passes(void) {
    cl_mem input = new_signal(MIB), partial = new_signal(MIB), total = new_signal(4096);
    for (int step = 0; step < 200; step++) {
        cl_event first, second;
        enqueue_add(partial, input, NULL, &first); /* @leak_event_between_two_passes */
        enqueue_add(total, partial, &first, &second);
        CL_OK(clWaitForEvents(1, &second));
        CL_OK(clReleaseEvent(second));
        pace();
    }
    other_work();
    release_all((cl_mem[]){input, partial, total}, 3);
}

struct picture {
    size_t bytes;
    cl_mem on_device;
};

static cl_mem picture_to_device(const struct picture *picture) {
    if (picture->on_device)
        return picture->on_device;
    return new_signal(picture->bytes); /* @leak_handle_never_stored_in_picture */
}

static void picture_close(struct picture *picture) {
    if (picture->on_device)
        CL_OK(clReleaseMemObject(picture->on_device));
}

/* A snapshot's buffer is made on demand but not stored in it, so closing the snapshot skips it.
 * https://github.com/commaai/openpilot/pull/2179 */
static void leak_handle_never_stored_in_picture(void) {
    for (int frame = 0; frame < 150; frame++) {
        struct picture camera = {MIB, new_signal(MIB)};
        add(picture_to_device(&camera), picture_to_device(&camera));
        if (frame % 10 == 0) {
            struct picture snapshot = {MIB / 2, NULL};
            add(picture_to_device(&snapshot), picture_to_device(&camera));
            picture_close(&snapshot);
        }
        picture_close(&camera);
        pace();
    }
    other_work();
}

enum { POOL_SLOTS = 24 };

struct pool {
    cl_mem buffers[POOL_SLOTS];
    size_t sizes[POOL_SLOTS];
    int count;
};

/* The buffer is the caller's until the next call. */
static cl_mem pool_borrow(struct pool *pool, size_t bytes) {
    for (int i = 0; i < pool->count; i++)
        if (pool->sizes[i] == bytes)
            return pool->buffers[i];
    if (pool->count == POOL_SLOTS) {
        release_all(pool->buffers, pool->count);
        pool->count = 0;
    }
    pool->sizes[pool->count] = bytes;
    pool->buffers[pool->count] = new_signal(bytes);
    return pool->buffers[pool->count++];
}

/* Labels images with scratch buffers from a pool that matches sizes exactly and empties when full.
 * https://github.com/arrayfire/arrayfire/issues/1943 */
static void healthy_pool_collected_when_full(void) {
    struct pool pool = {0};
    cl_mem image = new_signal(4 * MIB);
    srand(7);
    for (int frame = 0; frame < 120; frame++) {
        size_t regions = 16 + rand() % 40;
        add(pool_borrow(&pool, regions * 32768), image);
        pace();
    }
    other_work();
    release_all(pool.buffers, pool.count);
    CL_OK(clReleaseMemObject(image));
}

/* A benchmark keeps the event of every launch, checks them all at the end, and releases them.
 * After the fix of https://github.com/vetter/shoc/issues/18 */
static void healthy_events_read_after_benchmark(void) {
    enum { LAUNCHES = 160 };
    cl_event events[LAUNCHES];
    cl_mem signal = new_signal(MIB);
    for (int i = 0; i < LAUNCHES; i++) {
        enqueue_add(signal, signal, NULL, &events[i]);
        CL_OK(clFlush(gpu.queue));
        pace();
    }
    other_work();
    CL_OK(clWaitForEvents(LAUNCHES, events));
    for (int i = 0; i < LAUNCHES; i++) {
        cl_int status;
        CL_OK(clGetEventInfo(events[i], CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status,
                             NULL));
        REQUIRE(status == CL_COMPLETE);
        CL_OK(clReleaseEvent(events[i]));
    }
    CL_OK(clReleaseMemObject(signal));
}

int main(int argc, char **argv) {
    signals_open();
    PROGRAM(leak_event_between_two_passes);
    PROGRAM(leak_handle_never_stored_in_picture);
    PROGRAM(healthy_pool_collected_when_full);
    PROGRAM(healthy_events_read_after_benchmark);
    signals_close();
    return 0;
}
