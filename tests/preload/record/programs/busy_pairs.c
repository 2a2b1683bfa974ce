/* Usage: busy_pairs SEED THREADS [kill]. Each thread makes and releases buffers at one line, and
 * now and then keeps one, retains one, or leaves it to another thread. Prints what the report must
 * say.
 */
#include "gpuleak.h"
#include "opencl_setup.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

enum { ROUNDS = 60000, MOST_THREADS = 16, LARGEST = 256 };

static struct opencl cl;
static _Atomic(cl_mem) handed_over;
static _Atomic long allocated_bytes, kept_count, kept_bytes;
static long peak_bytes;
static int thread_count;

static void release_if_any(cl_mem buffer) {
    if (buffer)
        CL_OK(clReleaseMemObject(buffer));
}

static void *take_mark(void *mark) {
    *(uint64_t *)mark = gpuleak_mark();
    return NULL;
}

/* Choice 3 takes one in this thread, and choice 4 in another. */
static uint64_t mark_for(int choice) {
    uint64_t mark = choice == 3 ? gpuleak_mark() : 0;
    pthread_t other;
    if (choice == 4)
        REQUIRE(!pthread_create(&other, NULL, take_mark, &mark) && !pthread_join(other, NULL));
    return mark;
}

static void *work(void *seed) {
    for (int round = 0; round < ROUNDS; round++) {
        int choice = rand_r(seed) % 1000;
        long bytes = choice % 50 ? LARGEST : 1 + rand_r(seed) % LARGEST;
        uint64_t mark = mark_for(choice);
        cl_mem buffer = clCreateBuffer(cl.context, 0, (size_t)bytes, NULL, NULL); /* @pair */
        allocated_bytes += bytes;
        if (thread_count == 1 && kept_bytes + bytes > peak_bytes)
            peak_bytes = kept_bytes + bytes;
        long since = mark ? (long)gpuleak_live_bytes_since(mark) : bytes;
        REQUIRE(thread_count == 1 ? since == bytes : since >= bytes);
        if (choice == 0 || round == ROUNDS - 1) {
            kept_count++;
            kept_bytes += bytes;
            continue;
        }
        if (choice == 1)
            CL_OK(clRetainMemObject(buffer) || clReleaseMemObject(buffer));
        if (choice == 2)
            REQUIRE(gpuleak_label(buffer, "found"));
        release_if_any(choice > 990 && thread_count > 1 ? atomic_exchange(&handed_over, buffer)
                                                        : buffer);
    }
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[MOST_THREADS];
    unsigned seeds[MOST_THREADS];
    REQUIRE(argc > 2);
    cl = opencl_open();
    thread_count = (int)strtol(argv[2], NULL, 10);
    for (int i = 0; i < thread_count; i++)
        seeds[i] = (unsigned)strtol(argv[1], NULL, 10) * MOST_THREADS + (unsigned)i;
    for (int i = 1; i < thread_count; i++)
        REQUIRE(!pthread_create(&threads[i], NULL, work, &seeds[i]));
    work(seeds);
    for (int i = 1; i < thread_count; i++)
        REQUIRE(!pthread_join(threads[i], NULL));
    release_if_any(handed_over);
    printf("%d %ld %ld %ld %ld\n", ROUNDS * thread_count, allocated_bytes, kept_count, kept_bytes,
           peak_bytes);
    fflush(stdout);
    return argc > 3 ? raise(SIGKILL) : 0;
}
