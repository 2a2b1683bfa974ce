/* The CUDA rows, for twin_worker.c. Built as CUDA by nvcc; as plain C, for the stand-in driver, it
 * has no kernel. */
#include "worker.h"

#include <cuda_runtime_api.h>
#include <pthread.h>

enum { THREADS = 16, BLOCK_BYTES = 4096 };

static cudaStream_t main_stream;
static pthread_barrier_t barrier;
static long pairs_per_thread;

#ifdef __CUDACC__
static __global__ void nothing(void *block) {
}

static void *argument;

static void launches(long count) {
    for (long i = 0; i < count; i++)
        nothing<<<1, 1, 0, main_stream>>>(argument);
    CHECK(cudaStreamSynchronize(main_stream));
}
TIMED(launches)

/* The launches name the newest block of a pile, which is the dearest case. */
static double time_piled_launches(long count) {
    void *pile[32];
    for (int i = 0; i < 32; i++) {
        CHECK(cudaMalloc(&pile[i], BLOCK_BYTES));
        argument = pile[i];
        launches(1);
    }
    double figure = time_launches(count);
    for (int i = 0; i < 32; i++)
        CHECK(cudaFree(pile[i]));
    argument = NULL;
    return figure;
}
#endif

static void malloc_pairs(long count) {
    for (long i = 0; i < count; i++) {
        void *block;
        CHECK(cudaMalloc(&block, BLOCK_BYTES));
        CHECK(cudaFree(block));
    }
}
TIMED(malloc_pairs)

static void async_pairs_on(cudaStream_t stream, long count) {
    for (long i = 0; i < count; i++) {
        void *block;
        CHECK(cudaMallocAsync(&block, BLOCK_BYTES, stream));
        CHECK(cudaFreeAsync(block, stream));
    }
}

static void async_pairs(long count) {
    async_pairs_on(main_stream, count);
}
TIMED(async_pairs)

static void event_pairs(long count) {
    for (long i = 0; i < count; i++) {
        cudaEvent_t event;
        CHECK(cudaEventCreate(&event));
        CHECK(cudaEventDestroy(event));
    }
}
TIMED(event_pairs)

static void *work(void *stream) {
    for (;;) {
        pthread_barrier_wait(&barrier);
        async_pairs_on((cudaStream_t)stream, pairs_per_thread);
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

static void threaded_pairs(long count) {
    pairs_per_thread = count / THREADS;
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
}
TIMED(threaded_pairs)

const struct command *start_rows(void) __asm__("start_rows");

const struct command *start_rows(void) {
    static const struct command commands[] = {
#ifdef __CUDACC__
        {"launch", time_launches},
        {"piled-launch", time_piled_launches},
#endif
        {"malloc", time_malloc_pairs},
        {"async", time_async_pairs},
        {"event", time_event_pairs},
        {"threads", time_threaded_pairs},
        {NULL, NULL},
    };
    /* Without a neighbour that stays, each pair would map and unmap a page, which takes twenty
     * times as long and would hide our cost. */
    void *neighbour, *pooled_neighbour;
    CHECK(cudaStreamCreate(&main_stream));
    CHECK(cudaMalloc(&neighbour, BLOCK_BYTES));
    CHECK(cudaMallocAsync(&pooled_neighbour, BLOCK_BYTES, main_stream));

    CHECK(pthread_barrier_init(&barrier, NULL, THREADS + 1));
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        cudaStream_t stream;
        CHECK(cudaStreamCreate(&stream));
        CHECK(pthread_create(&thread, NULL, work, stream));
    }
    return commands;
}
