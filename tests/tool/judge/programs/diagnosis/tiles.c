#include "tiles.h"

enum { TILE_BYTES = 2 << 20 };

static cl_mem dropped;

void tile_flush(void) {
    if (dropped)
        CL_OK(clReleaseMemObject(dropped));
    dropped = NULL;
}

cl_mem tile_create(cl_context context) {
    tile_flush();
    return clCreateBuffer(context, CL_MEM_READ_WRITE, TILE_BYTES, NULL, NULL); /* @tile */
}

void tile_drop(cl_mem tile) {
    dropped = tile;
}

void tile_filter(cl_context context) {
    CL_OK(clReleaseMemObject(clCreateBuffer(context, CL_MEM_READ_WRITE, TILE_BYTES, NULL, NULL)));
}
