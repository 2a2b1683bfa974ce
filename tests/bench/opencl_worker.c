/* The OpenCL rows, and the workloads behind the figures of scale. */
#include "worker.h"

#include "opencl_setup.h"

#include <signal.h>

enum { BUFFER_BYTES = 64, SITE_BITS = 17, SNAPSHOT_NS = 2000000000 };

static struct opencl cl;
static cl_mem *live;
static long live_count;

static cl_mem new_buffer(void) {
    cl_mem buffer = clCreateBuffer(cl.context, CL_MEM_READ_WRITE, BUFFER_BYTES, NULL, NULL);
    REQUIRE(buffer);
    return buffer;
}

static void pairs(long count) {
    for (long i = 0; i < count; i++)
        CHECK(clReleaseMemObject(new_buffer()));
}
TIMED(pairs)

static void enqueues(long count) {
    for (long i = 0; i < count; i++)
        CHECK(clEnqueueMarkerWithWaitList(cl.queue, 0, NULL, NULL));
    CHECK(clFinish(cl.queue));
}
TIMED(enqueues)

static void enqueues_with_events(long count) {
    for (long i = 0; i < count; i++) {
        cl_event event;
        CHECK(clEnqueueMarkerWithWaitList(cl.queue, 0, NULL, &event));
        CHECK(clReleaseEvent(event));
    }
    CHECK(clFinish(cl.queue));
}
TIMED(enqueues_with_events)

/* Makes `count` handles that stay. Returns the longest that one call took. */
static double grow(long count) {
    live = realloc(live, (live_count + count) * sizeof *live);
    REQUIRE(live);
    double longest = 0, before = now_ns();
    for (long i = 0; i < count; i++) {
        live[live_count++] = new_buffer();
        double after = now_ns();
        longest = after - before > longest ? after - before : longest;
        before = after;
    }
    return longest;
}

/* Replaces live handles in a scattered order, so that no record is in the cache. */
static void replacements(long count) {
    static long place;
    for (long i = 0; i < count; i++) {
        place = (place + 7919) % live_count;
        CHECK(clReleaseMemObject(live[place]));
        live[place] = new_buffer();
    }
}
TIMED(replacements)

/* The bits of `site` choose one of two calls at each level, so each site has its own stack. */
static NOINLINE void pair_at(long site, int bits) {
    if (bits == 0) {
        pairs(1);
    } else if (site & 1) {
        pair_at(site >> 1, bits - 1);
        __asm__ volatile("nop");
    } else {
        pair_at(site >> 1, bits - 1);
    }
    NO_TAIL_CALL();
}

static void sites_in_turn(long count) {
    for (long site = 0; site < count; site++)
        pair_at(site, SITE_BITS);
}
TIMED(sites_in_turn)

static double just_pairs(long count) {
    pairs(count);
    return 0;
}

/* Asks for a snapshot, and returns the longest that a pair takes while it is written. */
static double pause_in_snapshot(long signal_number) {
    double longest = 0, start = now_ns(), before = start;
    CHECK(raise((int)signal_number));
    while (before - start < SNAPSHOT_NS) {
        pairs(1);
        double after = now_ns();
        longest = after - before > longest ? after - before : longest;
        before = after;
    }
    return longest;
}

int main(void) {
    static const struct command commands[] = {
        {"buffer", time_pairs},
        {"enqueue", time_enqueues},
        {"enqueue-event", time_enqueues_with_events},
        {"replace", time_replacements},
        {"sites", time_sites_in_turn},
        {"grow", grow},
        {"pairs", just_pairs},
        {"snapshot", pause_in_snapshot},
        {NULL, NULL},
    };
    cl = opencl_open();
    serve(commands);
}
