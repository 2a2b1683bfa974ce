/* Random creates, retains, views, maps and releases. At the end it prints what the runtime's own
 * destructor callbacks say is alive: "buffers bytes views". Usage: random_life SEED */
#include "scenario.h"

#include <sched.h>
#include <stdatomic.h>

enum { STEPS = 600, MAX_MAPS = 4 };

static struct object {
    cl_mem handle;
    size_t bytes; /* 0 for a view */
    int references, map_count;
    void *maps[MAX_MAPS];
    atomic_bool is_alive;
} objects[STEPS];
static size_t count;
static unsigned long long state;

static size_t below(size_t limit) {
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (state >> 33) % limit;
}

static void CL_CALLBACK on_destroyed(cl_mem handle, void *object) {
    (void)handle;
    ((struct object *)object)->is_alive = false;
}

static void add(cl_mem handle, size_t bytes) {
    struct object *object = &objects[count++];
    object->handle = handle;
    object->bytes = bytes;
    object->references = 1;
    object->is_alive = true;
    CL_OK(clSetMemObjectDestructorCallback(handle, on_destroyed, object));
}

static void act_on(struct object *object) {
    size_t choice = below(10);
    if (choice == 0) {
        CL_OK(clRetainMemObject(object->handle));
        object->references++;
    } else if (choice <= 2 && object->bytes) {
        add(new_sub_buffer(object->handle, 64), 0);
    } else if (choice == 3 && object->bytes && object->map_count < MAX_MAPS) {
        object->maps[object->map_count++] = clEnqueueMapBuffer(
            cl.queue, object->handle, CL_TRUE, CL_MAP_READ, 0, 64, 0, NULL, NULL, NULL);
    } else if (choice <= 6 && object->map_count) {
        void *pointer = object->maps[--object->map_count];
        CL_OK(clEnqueueUnmapMemObject(cl.queue, object->handle, pointer, 0, NULL, NULL));
    } else {
        CL_OK(clReleaseMemObject(object->handle));
        object->references--;
    }
}

/* A finished command lets go of its buffer on one of the runtime's threads, a moment later. Those
 * of a queue finish in order. */
static void settle(void) {
    cl_mem last = new_buffer(64);
    char byte = 0;
    add(last, 64);
    CL_OK(clEnqueueWriteBuffer(cl.queue, last, CL_TRUE, 0, 1, &byte, 0, NULL, NULL));
    CL_OK(clFinish(cl.queue));
    CL_OK(clReleaseMemObject(last));
    while (objects[count - 1].is_alive)
        sched_yield();
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    state = strtoull(argv[1], NULL, 10);
    cl = opencl_open();
    for (int step = 1; step < STEPS; step++) {
        struct object *object = count ? &objects[count - 1 - below(count < 12 ? count : 12)] : NULL;
        if (object && object->references && below(8)) {
            act_on(object);
        } else if (!object || below(2)) {
            size_t bytes = 64 + below(4096);
            add(new_buffer(bytes), bytes);
        }
    }
    settle();
    size_t buffers = 0, bytes = 0, views = 0;
    for (size_t i = 0; i < count; i++) {
        buffers += objects[i].is_alive && objects[i].bytes;
        views += objects[i].is_alive && !objects[i].bytes;
        bytes += objects[i].is_alive ? objects[i].bytes : 0;
    }
    printf("%zu %zu %zu\n", buffers, bytes, views);
    return 0;
}
