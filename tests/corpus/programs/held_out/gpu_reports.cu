/* CUDA programs, each modelled on a public bug report. */
#include <cuda_runtime.h>
#include <stdint.h>

#include "../pace.h"

static void check(cudaError_t error) {
    if (error != cudaSuccess) {
        fprintf(stderr, "%s\n", cudaGetErrorString(error));
        exit(99);
    }
}

static __global__ void blend(float *to, const float *from, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        to[i] = 0.5F * (to[i] + from[i]);
}

static void launch_blend(float *to, const float *from, int count, cudaStream_t stream) {
    blend<<<(count + 255) / 256, 256, 0, stream>>>(to, from, count);
    check(cudaGetLastError());
}

static float *new_plane(int count) {
    float *plane;
    check(cudaMalloc(&plane, count * sizeof(float)));
    check(cudaMemset(plane, 0, count * sizeof(float)));
    return plane;
}

enum { PIXELS = 640 * 480, LEVELS = 4 };

struct flow_solver {
    float *colour;
    float *depth;
    float *pyramid[LEVELS];
};

static void solver_open(flow_solver *solver) {
    solver->colour = new_plane(3 * PIXELS); /* @leak_solver_frees_only_its_pyramid */
    solver->depth = new_plane(PIXELS);
    for (int level = 0; level < LEVELS; level++)
        solver->pyramid[level] = new_plane(PIXELS >> (2 * level));
}

static void solver_close(flow_solver *solver) {
    for (int level = 0; level < LEVELS; level++)
        check(cudaFree(solver->pyramid[level]));
}

/* Sets a solver up for each pair of frames. Its teardown misses the colour and depth inputs.
 * https://github.com/MarianoJT88/PD-Flow/issues/7 */
static void leak_solver_frees_only_its_pyramid(void) {
    for (int pair = 0; pair < 60; pair++) {
        flow_solver solver;
        solver_open(&solver);
        for (int level = 0; level < LEVELS; level++) {
            launch_blend(solver.pyramid[level], solver.colour, PIXELS >> (2 * level), 0);
            launch_blend(solver.pyramid[level], solver.depth, PIXELS >> (2 * level), 0);
        }
        check(cudaDeviceSynchronize());
        solver_close(&solver);
        pace();
    }
    other_work();
}

/* Runs queries of many sizes from a stream-ordered pool that is told to keep what it has mapped.
 * After the fix of https://github.com/rapidsai/rmm/issues/2510 */
static void healthy_async_pool_keeps_its_memory(void) {
    cudaMemPool_t pool;
    cudaStream_t stream;
    uint64_t keep_all = UINT64_MAX;
    check(cudaDeviceGetDefaultMemPool(&pool, 0));
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all));
    check(cudaStreamCreate(&stream));
    srand(11);
    for (int query = 0; query < 100; query++) {
        int rows = (1 + rand() % 16) * MIB;
        float *columns[2];
        for (float *&column : columns) {
            check(cudaMallocAsync(&column, rows * sizeof(float), stream));
            check(cudaMemsetAsync(column, 0, rows * sizeof(float), stream));
        }
        launch_blend(columns[0], columns[1], rows, stream);
        for (float *column : columns)
            check(cudaFreeAsync(column, stream));
        check(cudaStreamSynchronize(stream));
        pace();
    }
    other_work();
    check(cudaStreamDestroy(stream));
    check(cudaMemPoolTrimTo(pool, 0));
}

int main(int argc, char **argv) {
    PROGRAM(leak_solver_frees_only_its_pyramid);
    PROGRAM(healthy_async_pool_keeps_its_memory);
    return 0;
}
