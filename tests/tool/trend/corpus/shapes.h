/* The programs of the corpus. Each one's label follows from how it is written. */
#pragma once

#include "simulation.h"

enum label { NOT_GROWING, GROWING, FREED_AT_SHUTDOWN };

struct shape {
    const char *name;
    void (*run)(struct simulation *simulation, uint64_t bytes);
    enum label label;
};

/* Each ends with a shape without a name. */
extern const struct shape leaking_shapes[], healthy_shapes[];

/* Pieces that several shapes share. */
static inline void create_many(struct simulation *sim, long count, uint64_t bytes) {
    while (count-- > 0)
        create(sim, bytes);
}

static inline void use_once(struct simulation *sim, uint64_t bytes) {
    create(sim, bytes);
    step(sim);
    release_newest(sim);
}

static inline uint64_t some_size(struct simulation *sim, uint64_t bytes) {
    return bytes * (uint64_t)draw_count(sim, 1, 64);
}

/* One step of a queue that holds about `mean` objects. */
static inline void jostle(struct simulation *sim, uint64_t bytes, long kept, long mean) {
    if (draw_chance(sim, 1 - (double)(live(sim) - kept) / (2.0 * (double)mean)))
        create(sim, bytes);
    else
        release_newest(sim);
    step(sim);
}
