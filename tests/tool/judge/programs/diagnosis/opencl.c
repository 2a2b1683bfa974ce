/* One scenario for each thing that a report must say plainly: `opencl SCENARIO`. */
#include "opencl_setup.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { KIB = 1024, MIB = 1024 * KIB, ROUNDS = 40 };

static struct opencl cl;

static cl_mem new_buffer(size_t bytes) {
    cl_mem buffer = clCreateBuffer(cl.context, CL_MEM_READ_WRITE, bytes, NULL, NULL); /* @helper */
    REQUIRE(buffer);
    return buffer;
}

static void one_frame_of_work(void) {
    CL_OK(clReleaseMemObject(new_buffer(KIB)));
    usleep(5000);
}

static void correct(void) {
    cl_mem weights = new_buffer(MIB);
    for (int i = 0; i < ROUNDS; i++)
        CL_OK(clReleaseMemObject(new_buffer(4 * KIB))); /* @churn */
    CL_OK(clReleaseMemObject(weights));
}

static void shared_helper(void) {
    for (int i = 0; i < ROUNDS; i++) {
        one_frame_of_work();
        new_buffer(64 * KIB); /* @forgetful */
    }
}

#define THRICE(call) (call, call, call)

static void unrolled(void) {
    THRICE(new_buffer(KIB)); /* @unrolled */
}

static void view(void) {
    cl_mem parent = new_buffer(4 * MIB); /* @parent */
    const cl_buffer_region part = {0, KIB};
    REQUIRE(clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &part, NULL)); /* @view */
    CL_OK(clReleaseMemObject(parent));
}

static void retained(void) {
    cl_mem buffer = new_buffer(KIB);
    CL_OK(clRetainMemObject(buffer)); /* @retain */
    CL_OK(clReleaseMemObject(buffer));
}

static void events_among_buffers(void) {
    cl_event event = NULL;
    for (int i = 0; i < 3; i++)
        CL_OK(clEnqueueMarkerWithWaitList(cl.queue, 0, NULL, &event)); /* @events */
    new_buffer(1 * KIB);
    new_buffer(2 * KIB);
    new_buffer(3 * KIB);
    new_buffer(4 * KIB);
    new_buffer(5 * KIB);
    new_buffer(6 * KIB);
    new_buffer(7 * KIB);
    new_buffer(8 * KIB);
    new_buffer(9 * KIB);
}

static void hoard(void) {
    cl_mem results[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) {
        one_frame_of_work();
        results[i] = new_buffer(64 * KIB); /* @hoard */
    }
    for (int i = 0; i < ROUNDS; i++)
        CL_OK(clReleaseMemObject(results[i]));
}

/* NOLINTNEXTLINE(misc-no-recursion): each depth is another stack */
static void leak_at_depth(int depth) {
    if (depth)
        leak_at_depth(depth - 1);
    else
        REQUIRE(clCreateBuffer(cl.context, CL_MEM_READ_WRITE, KIB, NULL, NULL)); /* @thin */
}

static void thin(void) {
    for (int i = 0; i < ROUNDS; i++) {
        one_frame_of_work();
        leak_at_depth(i);
    }
}

static cl_mem reallocate(cl_mem old) {
    CL_OK(clReleaseMemObject(old));
    return new_buffer(2 * MIB);
}

static void own_reallocation(void) {
    cl_mem buffer = new_buffer(2 * MIB);
    for (int i = 0; i < 5; i++)
        buffer = reallocate(buffer);
    CL_OK(clReleaseMemObject(buffer));
}

static void *leak_and_end(void *unused) {
    new_buffer(KIB);
    return unused;
}

static void ended_thread(void) {
    pthread_t thread;
    new_buffer(2 * KIB);
    REQUIRE(pthread_create(&thread, NULL, leak_and_end, NULL) == 0);
    REQUIRE(pthread_join(thread, NULL) == 0);
}

static void killed(void) {
    new_buffer(8 * MIB); /* @weights */
    raise(SIGKILL);
}

static void stages(void) {
    cl_mem first = new_buffer(8 * MIB); /* @first */
    pause_at("first");
    CL_OK(clReleaseMemObject(first));
    cl_mem second = new_buffer(MIB); /* @second */
    pause_at("second");
    CL_OK(clReleaseMemObject(second));
}

static void host_leak(void) {
    static char *volatile block;
    for (int i = 0; i < 120; i++) {
        block = malloc(MIB);
        REQUIRE(block);
        memset(block, 1, MIB);
        usleep(50 * 1000);
    }
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"correct", correct},   {"shared_helper", shared_helper},
        {"unrolled", unrolled}, {"view", view},
        {"retained", retained}, {"events_among_buffers", events_among_buffers},
        {"hoard", hoard},       {"own_reallocation", own_reallocation},
        {"thin", thin},         {"ended_thread", ended_thread},
        {"killed", killed},     {"host_leak", host_leak},
        {"stages", stages},
    };
    REQUIRE(argc == 2);
    cl = opencl_open();
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++)
        if (strcmp(scenarios[i].name, argv[1]) == 0)
            scenarios[i].run();
    opencl_close(cl);
}
