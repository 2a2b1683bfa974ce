/* A little of everything that a report can show: weights, a cache, a leak of memory, a leak of
 * events, a held buffer and a passing peak. Usage: video_server FRAMES MICROSECONDS_PER_FRAME */
#include "opencl_setup.h"

#include <unistd.h>

enum { KIB = 1024, MIB = 1024 * KIB, LAYERS = 3, CACHED_TILES = 32 };

static struct opencl cl;

static cl_mem make_buffer(size_t bytes) {
    cl_mem buffer = clCreateBuffer(cl.context, CL_MEM_READ_WRITE, bytes, NULL, NULL); /* @make */
    REQUIRE(buffer);
    return buffer;
}

static void load_weights(cl_mem *weights) {
    for (int i = 0; i < LAYERS; i++)
        weights[i] = make_buffer(8 * MIB); /* @weights */
}

static cl_mem crop_logo(void) {
    cl_buffer_region region = {0, 64 * KIB};
    cl_mem atlas = make_buffer(4 * MIB); /* @atlas */
    cl_mem logo = clCreateSubBuffer(atlas, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL);
    CL_OK(clReleaseMemObject(atlas));
    return logo;
}

static void cache_tile(int frame) {
    static cl_mem tiles[CACHED_TILES];
    if (!tiles[frame % CACHED_TILES])
        tiles[frame % CACHED_TILES] = make_buffer(512 * KIB); /* @tile */
}

static void denoise(void) {
    cl_event done = NULL;
    make_buffer(256 * KIB);                                       /* @leak */
    CL_OK(clEnqueueMarkerWithWaitList(cl.queue, 0, NULL, &done)); /* @event */
}

static void serve(int frames, unsigned pause) {
    cl_mem preview = NULL;
    for (int frame = 0; frame < frames; frame++) {
        cache_tile(frame);
        denoise();
        if (frame == frames * 6 / 10)
            preview = make_buffer(32 * MIB); /* @preview */
        if (frame == frames * 7 / 10)
            CL_OK(clReleaseMemObject(preview));
        usleep(pause);
    }
}

int main(int argc, char **argv) {
    REQUIRE(argc >= 3);
    cl_mem weights[LAYERS];
    cl = opencl_open();
    load_weights(weights);
    REQUIRE(crop_logo());
    serve((int)strtol(argv[1], NULL, 10), (unsigned)strtoul(argv[2], NULL, 10));
    opencl_close(cl);
    return 0;
}
