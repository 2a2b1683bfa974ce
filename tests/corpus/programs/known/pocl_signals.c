#include "../signals.h"

static void leak_on_an_error_path(void) {
    for (int i = 0; i < 100; i++) {
        cl_mem frame = capture(MIB); /* @leak_on_an_error_path */
        if (i % 25 != 7)
            CL_OK(clReleaseMemObject(frame));
    }
    other_work();
}

static void leak_of_profiling_events(void) {
    cl_mem sum = new_signal(MIB);
    for (int i = 0; i < 100; i++) {
        cl_event done;
        add_with_event(sum, sum, &done); /* @leak_of_profiling_events */
        pace();
    }
    other_work();
    release_all(&sum, 1);
}

static void leak_freed_at_the_end(void) {
    cl_mem frames[80];
    for (int i = 0; i < 80; i++)
        frames[i] = capture(MIB); /* @leak_freed_at_the_end */
    other_work();
    release_all(frames, 80);
}

static void leak_then_a_second_stage(void) {
    cl_mem frames[40];
    for (int i = 0; i < 40; i++)
        frames[i] = capture(MIB); /* @leak_then_a_second_stage */
    for (int i = 0; i < 150; i++)
        CL_OK(clReleaseMemObject(capture(4096)));
    other_work();
    release_all(frames, 40);
}

static void leak_whose_last_result_is_read(void) {
    cl_mem states[60] = {capture(MIB)};
    for (int i = 1; i < 60; i++) {
        states[i] = capture(MIB); /* @leak_whose_last_result_is_read */
        add(states[i], states[i - 1]);
    }
    other_work();
    release_all(states, 60);
}

static void healthy_frames_flushed_at_the_end(void) {
    cl_mem frames[24];
    for (int i = 0; i < 24; i++)
        frames[i] = capture(MIB);
    for (int i = 1; i < 24; i++)
        add(frames[0], frames[i]);
    other_work();
    release_all(frames, 24);
}

static void healthy_frames_cleared_at_the_end(void) {
    cl_mem frames[24];
    for (int i = 0; i < 48; i++) {
        frames[i % 24] = i < 24 ? new_signal(MIB) : frames[i % 24];
        CL_OK(clEnqueueFillBuffer(gpu.queue, frames[i % 24], "", 1, 0, MIB, 0, NULL, NULL));
        CL_OK(clFinish(gpu.queue));
        pace();
    }
    other_work();
    release_all(frames, 24);
}

static void healthy_ring(void) {
    cl_mem ring[16] = {0};
    for (int i = 0; i < 120; i++) {
        if (ring[i % 16])
            CL_OK(clReleaseMemObject(ring[i % 16]));
        ring[i % 16] = capture(MIB);
    }
    other_work();
    release_all(ring, 16);
}

static void healthy_weights(void) {
    cl_mem weights[40];
    for (int i = 0; i < 40; i++) {
        weights[i] = new_signal(MIB);
        pace();
    }
    other_work();
    release_all(weights, 40);
}

static void healthy_buffer_that_is_enlarged(void) {
    cl_mem all = capture(4096);
    for (size_t i = 2; i < 80; i++) {
        cl_mem larger = capture(i * 4096);
        add(larger, all);
        release_all(&all, 1);
        all = larger;
    }
    other_work();
    release_all(&all, 1);
}

static void healthy_batches(void) {
    for (int batch = 0; batch < 6; batch++) {
        cl_mem frames[20];
        for (int i = 0; i < 20; i++)
            frames[i] = capture(MIB);
        release_all(frames, 20);
    }
    other_work();
}

static void healthy_backlog_at_the_start(void) {
    cl_mem waiting[16];
    for (int i = 0; i < 60; i++) {
        waiting[i % 16] = capture(MIB);
        if (i >= 15)
            release_all(i == 15 ? waiting : &waiting[i % 16], i == 15 ? 16 : 1);
    }
    other_work();
}

int main(int argc, char **argv) {
    signals_open();
    PROGRAM(leak_on_an_error_path);
    PROGRAM(leak_of_profiling_events);
    PROGRAM(leak_freed_at_the_end);
    PROGRAM(leak_then_a_second_stage);
    PROGRAM(leak_whose_last_result_is_read);
    PROGRAM(healthy_frames_flushed_at_the_end);
    PROGRAM(healthy_frames_cleared_at_the_end);
    PROGRAM(healthy_ring);
    PROGRAM(healthy_weights);
    PROGRAM(healthy_buffer_that_is_enlarged);
    PROGRAM(healthy_batches);
    PROGRAM(healthy_backlog_at_the_start);
    signals_close();
    return 0;
}
