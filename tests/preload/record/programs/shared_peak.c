/* Usage: shared_peak EARLIER_BYTES OWN_BYTES. Threads that have each made and released a buffer
 * many times, and never at once, then all hold one, while the main thread makes one of OWN_BYTES. A
 * buffer of EARLIER_BYTES comes and goes first. Prints the peak since then. */
#include "gpuleak.h"
#include "opencl_setup.h"

#include <pthread.h>

enum { THREADS = 4, PAIRS = 20000, BYTES = 4096 };

static struct opencl cl;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;

static void *work(void *unused) {
    pthread_mutex_lock(&turn);
    for (int pair = 0; pair <= PAIRS; pair++) {
        if (pair == PAIRS) {
            pthread_mutex_unlock(&turn);
            pthread_barrier_wait(&barrier);
            pthread_mutex_lock(&turn);
        }
        cl_mem buffer = clCreateBuffer(cl.context, 0, BYTES, NULL, NULL);
        if (pair == PAIRS) {
            pthread_mutex_unlock(&turn);
            pthread_barrier_wait(&barrier);
            pthread_barrier_wait(&barrier);
        }
        CL_OK(clReleaseMemObject(buffer));
    }
    return unused;
}

static void make_and_release(const char *bytes) {
    size_t size = strtoul(bytes, NULL, 10);
    if (size)
        CL_OK(clReleaseMemObject(clCreateBuffer(cl.context, 0, size, NULL, NULL)));
}

int main(int argc, char **argv) {
    pthread_t threads[THREADS];
    REQUIRE(argc == 3 && !pthread_barrier_init(&barrier, NULL, THREADS + 1));
    cl = opencl_open();
    make_and_release(argv[1]);
    gpuleak_take_peak();
    for (int i = 0; i < THREADS; i++)
        REQUIRE(!pthread_create(&threads[i], NULL, work, NULL));
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    make_and_release(argv[2]);
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < THREADS; i++)
        REQUIRE(!pthread_join(threads[i], NULL));
    printf("%llu\n", (unsigned long long)gpuleak_take_peak());
    return 0;
}
