/* Opens an OpenCL device, and takes the steps that its arguments name, in order. */
#include "opencl_setup.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { ROUNDS = 400, FLOOD = 40000 };

static struct opencl cl;

static cl_mem make_buffer(size_t size) {
    cl_mem buffer = clCreateBuffer(cl.context, CL_MEM_READ_WRITE, size, NULL, NULL); /* @make */
    REQUIRE(buffer);
    return buffer;
}

static void load_weights(void) {
    make_buffer(1 << 20); /* @weights */
}

static void handle_requests(int release_at_end) {
    static cl_mem buffers[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) {
        buffers[i] = make_buffer(1024); /* @request */
        usleep(100);
    }
    for (int i = 0; release_at_end && i < ROUNDS; i++)
        CL_OK(clReleaseMemObject(buffers[i]));
}

/* With work between the blocks, the answer at a kill does not depend on how soon that is seen. */
static void serve(void) {
    char reply = 0;
    for (int i = 0; i < ROUNDS; i++)
        CL_OK(
            clEnqueueReadBuffer(cl.queue, make_buffer(1024), CL_TRUE, 0, 1, &reply, 0, NULL, NULL));
}

static void flood(void) {
    static cl_mem buffers[FLOOD];
    for (int i = 0; i < FLOOD; i++)
        buffers[i] = make_buffer(8);
    for (int i = 0; i < FLOOD; i++)
        CL_OK(clReleaseMemObject(buffers[i]));
}

static void lose_event(void) {
    cl_event event = NULL;
    CL_OK(clEnqueueMarker(cl.queue, &event)); /* @event */
}

static void lose_view(void) {
    cl_mem whole = make_buffer(4096);
    cl_buffer_region part = {0, 128};
    REQUIRE(clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &part, NULL));
    CL_OK(clReleaseMemObject(whole));
}

static void on_signal(int number) {
    (void)number;
}

static void take_step(const char *step) {
    if (strcmp(step, "leak") == 0)
        load_weights();
    else if (strcmp(step, "grow") == 0 || strcmp(step, "hoard") == 0)
        handle_requests(strcmp(step, "hoard") == 0);
    else if (strcmp(step, "serve") == 0)
        serve();
    else if (strcmp(step, "flood") == 0)
        flood();
    else if (strcmp(step, "event") == 0)
        lose_event();
    else if (strcmp(step, "view") == 0)
        lose_view();
    else if (strcmp(step, "print") == 0)
        fputs("buffered", stdout);
    else if (strcmp(step, "pause") == 0)
        pause_at("paused");
    else if (strcmp(step, "close") == 0)
        opencl_close(cl);
    else if (strcmp(step, "fail") == 0)
        exit(3);
    else if (strcmp(step, "_exit") == 0)
        _exit(0);
    else if (strcmp(step, "quick_exit") == 0)
        quick_exit(0);
    else
        REQUIRE(strcmp(step, "kill") == 0 && raise(SIGKILL) == 0);
}

int main(int argc, char **argv) {
    if (getenv("TAKE_SIGNAL"))
        signal(SIGUSR1, on_signal);
    cl = opencl_open();
    CL_OK(clReleaseMemObject(make_buffer(64)));
    for (int i = 1; i < argc; i++)
        take_step(argv[i]);
    opencl_close(cl);
    return 0;
}
