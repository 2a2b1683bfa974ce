/* A service with three inference engines, of which it uses one at a time. Each line of its input
 * names the engine for one request: detector, segmenter or classifier.
 *
 *     nvcc -g engines.c -o engines
 *     LD_PRELOAD=libgpuleak.so ./engines [--on-demand]
 *
 * Every engine keeps a workspace of its own. With --on-demand only the one in use has a workspace.
 */
#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MIB ((size_t)1 << 20)

struct engine {
    void *weights, *workspace;
};

static struct engine detector, segmenter, classifier;

static void check(cudaError_t status) {
    if (status != cudaSuccess) {
        fprintf(stderr, "engines: CUDA error %d\n", (int)status);
        exit(1);
    }
}

/* Makes what the engine lacks. */
static struct engine *prepare(struct engine *engine, size_t weights, size_t workspace) {
    if (!engine->weights)
        check(cudaMalloc(&engine->weights, weights));
    if (!engine->workspace)
        check(cudaMalloc(&engine->workspace, workspace));
    return engine;
}

static struct engine *switch_to(const char *name) {
    if (strcmp(name, "detector") == 0)
        return prepare(&detector, 48 * MIB, 256 * MIB);
    if (strcmp(name, "segmenter") == 0)
        return prepare(&segmenter, 96 * MIB, 384 * MIB);
    if (strcmp(name, "classifier") == 0)
        return prepare(&classifier, 24 * MIB, 128 * MIB);
    return NULL;
}

static void drop_workspace(struct engine *engine) {
    check(cudaFree(engine->workspace));
    engine->workspace = NULL;
}

static void unload(struct engine *engine) {
    drop_workspace(engine);
    check(cudaFree(engine->weights));
}

int main(int argc, char **argv) {
    bool on_demand = argc == 2 && strcmp(argv[1], "--on-demand") == 0;
    if (argc > 1 && !on_demand) {
        fputs("usage: engines [--on-demand]\n", stderr);
        return 2;
    }

    struct engine *active = NULL;
    char active_name[64] = "";
    char name[64];
    while (scanf("%63s", name) == 1) {
        if (on_demand && active && strcmp(name, active_name) != 0)
            drop_workspace(active);
        active = switch_to(name);
        memcpy(active_name, name, sizeof name);
        printf("%s: %s\n", name, active ? "done" : "no such engine");
        fflush(stdout);
    }
    unload(&detector);
    unload(&segmenter);
    unload(&classifier);
    return 0;
}
