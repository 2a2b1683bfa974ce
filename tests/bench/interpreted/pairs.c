/* Times clCreateBuffer and its release for Python and for Java: on the calling thread, under its
 * interpreted frames, or on a new thread, which has none. */
#include "opencl_setup.h"

#include <pthread.h>
#include <stdbool.h>
#include <time.h>

enum { PAIRS = 500 };

static double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void *time_pairs(void *result) {
    static struct opencl cl;
    if (!cl.context)
        cl = opencl_open();
    double start = now_ns();
    for (int i = 0; i < PAIRS; i++)
        CL_OK(clReleaseMemObject(clCreateBuffer(cl.context, 0, 64, NULL, NULL)));
    *(double *)result = (now_ns() - start) / PAIRS;
    return NULL;
}

double pair_ns(bool on_new_thread) {
    double result = 0;
    pthread_t thread;
    if (on_new_thread)
        REQUIRE(!pthread_create(&thread, NULL, time_pairs, &result) && !pthread_join(thread, NULL));
    else
        time_pairs(&result);
    return result;
}

double Java_Frames_pairNs(void *jni, void *class, bool on_new_thread) {
    (void)jni;
    (void)class;
    return pair_ns(on_new_thread);
}
