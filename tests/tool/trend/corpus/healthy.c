#include "shapes.h"

#include <math.h>

static void load(struct simulation *sim, uint64_t bytes, long count) {
    bool many_sizes = draw_chance(sim, 0.5);
    double seconds = draw_chance(sim, 0.5) ? step_seconds(sim) * draw(sim, 1, 20) : 0;
    for (long i = 0; i < count; i++) {
        create(sim, many_sizes ? some_size(sim, bytes) : bytes);
        compute(sim, seconds / (double)count);
    }
}

/* Work that outlasts what an exit may take, which is all that CPU time can show. */
static void work(struct simulation *sim, long steps) {
    for (long i = 0; i < steps; i++)
        step(sim);
    compute(sim, 0.06);
}

static void weights(struct simulation *sim, uint64_t bytes) {
    long steps = plan_steps(sim, 50, 2000);
    load(sim, bytes, draw_count(sim, 5, 1000));
    work(sim, steps);
}

static void weights_then_idle(struct simulation *sim, uint64_t bytes) {
    double seconds = draw(sim, 0, 0.01);
    for (long count = draw_count(sim, 5, 1000); count--; compute(sim, seconds))
        create(sim, some_size(sim, bytes));
    idle(sim, draw(sim, 30, 3600));
}

static void second_model(struct simulation *sim, uint64_t bytes) {
    long steps = plan_steps(sim, 200, 2000);
    long count = draw_count(sim, 5, 200);
    load(sim, bytes, count);
    work(sim, steps);
    load(sim, bytes, count);
    work(sim, steps / draw_count(sim, 1, 4));
}

static void warm_up(struct simulation *sim, uint64_t bytes) {
    long steps = plan_steps(sim, 200, 10000);
    long warming = (long)((double)steps * draw(sim, 0.02, 0.5));
    for (long i = 0; i < warming; i++, step(sim))
        create(sim, bytes);
    work(sim, steps - warming);
}

static void evicting_cache(struct simulation *sim, uint64_t bytes) {
    long steps = plan_steps(sim, 100, 20000);
    long capacity = (long)((double)steps * draw(sim, 0.03, 0.8));
    bool many_sizes = draw_chance(sim, 0.5);
    for (; steps--; step(sim)) {
        if (live(sim) >= capacity)
            release_oldest(sim);
        create(sim, many_sizes ? some_size(sim, bytes) : bytes);
    }
}

static void cache_of_random_keys(struct simulation *sim, uint64_t bytes) {
    long steps = plan_steps(sim, 500, 20000);
    long keys = steps / draw_count(sim, 3, 50);
    for (; steps--; step(sim))
        if (!draw_chance(sim, (double)live(sim) / (double)keys))
            create(sim, bytes);
}

static void logarithmic_cache(struct simulation *sim, uint64_t bytes) {
    long steps = plan_steps(sim, 2000, 20000);
    double novelty = (double)draw_count(sim, 2, 50);
    for (long i = 0; i < steps; i++, step(sim))
        if (draw_chance(sim, novelty / (novelty + (double)i)))
            create(sim, bytes);
}

static void pool(struct simulation *sim, uint64_t bytes) {
    double mean = (double)draw_count(sim, 2, 50);
    for (long steps = plan_steps(sim, 300, 20000); steps--; step(sim)) {
        double demand = mean - sqrt(mean) * log(draw(sim, 1e-9, 1)) / 2;
        create_many(sim, (long)demand - live(sim), bytes);
    }
}

static void scratch_buffer(struct simulation *sim, uint64_t bytes) {
    bool copies = draw_chance(sim, 0.5);
    double size = 0;
    for (long steps = plan_steps(sim, 300, 20000); steps--; step(sim)) {
        double wanted = draw(sim, 1, 1000);
        if (wanted <= size)
            continue;
        size = wanted;
        if (!copies)
            release_all(sim);
        create(sim, (uint64_t)(size * (double)bytes));
        if (live(sim) > 1)
            release_oldest(sim);
    }
}

static void saw(struct simulation *sim, uint64_t bytes) {
    long height = draw_count(sim, 3, 500);
    long steps = plan_steps(sim, 2 * height, 40 * height);
    for (; steps--; step(sim)) {
        if (live(sim) == height)
            release_all(sim);
        create(sim, bytes);
    }
}

static void uneven_saw(struct simulation *sim, uint64_t bytes) {
    long kept = draw_count(sim, 1, 50);
    long height = draw_count(sim, 5, 200);
    plan_steps(sim, 1000, 1000);
    create_many(sim, kept, bytes);
    for (long teeth = draw_count(sim, 4, 100); teeth--;) {
        while (live(sim) > kept)
            release_newest(sim);
        for (long count = (long)((double)height * draw(sim, 0.3, 1.5)); count--; step(sim))
            create(sim, bytes);
    }
}

static void noise(struct simulation *sim, uint64_t bytes) {
    long mean = draw_count(sim, 2, 100);
    for (long steps = plan_steps(sim, 20 * mean, 20000); steps--;)
        jostle(sim, bytes, 0, mean);
}

static void random_walk(struct simulation *sim, uint64_t bytes) {
    for (long steps = plan_steps(sim, 200, 20000); steps--; step(sim)) {
        if (!live(sim) || draw_chance(sim, 0.5))
            create(sim, bytes);
        else
            release_oldest(sim);
    }
}

static void temporaries(struct simulation *sim, uint64_t bytes) {
    for (long steps = plan_steps(sim, 3, 20000); steps--;)
        use_once(sim, some_size(sim, bytes));
}

static void one_late_allocation(struct simulation *sim, uint64_t bytes) {
    long steps = plan_steps(sim, 50, 20000);
    for (long late = (long)((double)steps * draw(sim, 0, 0.2)); steps--; use_once(sim, bytes))
        if (steps == late)
            create(sim, bytes * 100);
}

static void weights_and_a_straggler(struct simulation *sim, uint64_t bytes) {
    long steps = plan_steps(sim, 200, 2000);
    load(sim, bytes, draw_count(sim, 5, 1000));
    work(sim, steps);
    create(sim, bytes);
    for (steps = (long)((double)steps * draw(sim, 0, 0.2)); steps--;)
        step(sim);
}

static void few_buffers(struct simulation *sim, uint64_t bytes) {
    plan_steps(sim, 10, 10);
    for (long count = draw_count(sim, 1, 4); count--; step(sim))
        create(sim, bytes);
}

static void used_then_freed(struct simulation *sim, uint64_t bytes) {
    weights(sim, bytes);
    release_all(sim);
    end_by_exit(sim);
}

static void made_then_freed(struct simulation *sim, uint64_t bytes) {
    create_many(sim, draw_count(sim, 5, 20000), bytes);
    compute(sim, draw(sim, 0, 0.02));
    release_all(sim);
    end_by_exit(sim);
}

static void drained_queue(struct simulation *sim, uint64_t bytes) {
    load(sim, bytes, plan_steps(sim, 100, 2000));
    for (; live(sim); step(sim))
        release_oldest(sim);
    end_by_exit(sim);
}

static void first_stage(struct simulation *sim, uint64_t bytes) {
    long steps = plan_steps(sim, 50, 5000);
    for (long i = 0; i < steps; i++, step(sim))
        create(sim, bytes);
    release_all(sim);
    work(sim, steps * draw_count(sim, 1, 5));
}

static void size_sweep(struct simulation *sim, uint64_t bytes) {
    long repeats = draw_count(sim, 1, 20);
    long sizes = plan_steps(sim, 6, 24);
    for (long i = 0; i < sizes * repeats; i++)
        use_once(sim, bytes << (i / repeats));
    end_by_exit(sim);
}

static void weights_on_many_stacks(struct simulation *sim, uint64_t bytes) {
    spread_over(sim, draw_count(sim, 20, 300));
    weights(sim, bytes);
}

const struct shape healthy_shapes[] = {
    {"weights, then work", weights, NOT_GROWING},
    {"weights, then idle", weights_then_idle, NOT_GROWING},
    {"weights on many stacks", weights_on_many_stacks, NOT_GROWING},
    {"a second model, loaded later", second_model, NOT_GROWING},
    {"warm-up", warm_up, NOT_GROWING},
    {"cache that fills, then evicts", evicting_cache, NOT_GROWING},
    {"cache of random keys", cache_of_random_keys, NOT_GROWING},
    {"cache that fills like a logarithm", logarithmic_cache, NOT_GROWING},
    {"pool", pool, NOT_GROWING},
    {"scratch buffer for the largest request", scratch_buffer, NOT_GROWING},
    {"sawtooth", saw, NOT_GROWING},
    {"uneven sawtooth", uneven_saw, NOT_GROWING},
    {"noise", noise, NOT_GROWING},
    {"random walk", random_walk, NOT_GROWING},
    {"temporaries of many sizes", temporaries, NOT_GROWING},
    {"one late allocation", one_late_allocation, NOT_GROWING},
    {"weights, and one more at the end", weights_and_a_straggler, NOT_GROWING},
    {"a few buffers", few_buffers, NOT_GROWING},
    {"buffers made, used and freed", used_then_freed, NOT_GROWING},
    {"buffers made and freed at once", made_then_freed, NOT_GROWING},
    {"queue that is filled, then drained", drained_queue, NOT_GROWING},
    {"first stage that frees what it made", first_stage, NOT_GROWING},
    {"benchmark that doubles its size", size_sweep, NOT_GROWING},
    {0},
};
