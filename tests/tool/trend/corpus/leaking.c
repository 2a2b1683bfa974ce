#include "shapes.h"

static void steady(struct simulation *sim, uint64_t bytes) {
    for (long steps = plan_steps(sim, 20, 20000); steps--; step(sim))
        create(sim, bytes);
}

static void sizeless(struct simulation *sim, uint64_t bytes) {
    (void)bytes;
    steady(sim, 0);
}

static void many_sizes(struct simulation *sim, uint64_t bytes) {
    for (long steps = plan_steps(sim, 20, 20000); steps--; step(sim))
        create(sim, some_size(sim, bytes));
}

static void tight_loop(struct simulation *sim, uint64_t bytes) {
    create_many(sim, draw_count(sim, 20, 20000), bytes);
    idle(sim, draw_chance(sim, 0.5) ? draw(sim, 0.1, 10) : 0);
}

static void stalled_loop(struct simulation *sim, uint64_t bytes) {
    long steps = draw_count(sim, 30, 2000);
    double seconds = draw_chance(sim, 0.5) ? draw(sim, 0, 0.0005) : 0;
    for (long i = 0; i < steps; i++, compute(sim, seconds)) {
        idle(sim, draw_chance(sim, 2.0 / (double)steps) ? draw(sim, 0.003, 0.1) : 0);
        create(sim, bytes);
    }
}

static void rare(struct simulation *sim, uint64_t bytes, bool shares_the_site) {
    long steps = plan_steps(sim, 500, 20000);
    double chance = (double)draw_count(sim, 12, 100) / (double)steps;
    while (steps--) {
        if (draw_chance(sim, chance))
            create(sim, bytes);
        if (shares_the_site)
            use_once(sim, bytes);
        else
            step(sim);
    }
}

static void error_path(struct simulation *sim, uint64_t bytes) {
    rare(sim, bytes, true);
}

static void rare_own_site(struct simulation *sim, uint64_t bytes) {
    rare(sim, bytes, false);
}

static void bursts(struct simulation *sim, uint64_t bytes) {
    long period = plan_steps(sim, 500, 5000) / draw_count(sim, 5, 40);
    long size = draw_count(sim, 3, 200);
    for (long count = draw_count(sim, 5, 40); count--;) {
        create_many(sim, (long)((double)size * draw(sim, 0.5, 1.5)), bytes);
        for (long steps = (long)((double)period * draw(sim, 0.7, 1.3)); steps--;)
            step(sim);
    }
}

static void rising_saw(struct simulation *sim, uint64_t bytes) {
    long teeth = plan_steps(sim, 8, 300);
    long height = draw_count(sim, 4, 100);
    long kept = draw_count(sim, 1, height / 2);
    while (teeth--) {
        create_many(sim, height, bytes);
        step(sim);
        for (long i = kept; i < height; i++)
            release_newest(sim);
    }
    create_many(sim, (long)draw(sim, 0, (double)height), bytes);
}

static void enlarged(struct simulation *sim, uint64_t bytes) {
    bool copies = draw_chance(sim, 0.5);
    long steps = plan_steps(sim, 12, 5000);
    for (long i = 1; i <= steps; i++, step(sim)) {
        if (!copies)
            release_all(sim);
        create(sim, bytes * (uint64_t)i);
        if (live(sim) > 1)
            release_oldest(sim);
    }
}

static void doubling_vector(struct simulation *sim, uint64_t bytes) {
    long steps = plan_steps(sim, 300, 20000);
    for (long i = 1; i <= steps; i++, step(sim)) {
        if (i & (i - 1))
            continue;
        create(sim, bytes * (uint64_t)i);
        if (live(sim) > 1)
            release_oldest(sim);
    }
}

static void starts_late(struct simulation *sim, uint64_t bytes) {
    long steps = plan_steps(sim, 1000, 50000);
    long leaking = steps / draw_count(sim, 2, 20);
    long period = draw_count(sim, 1, leaking / 20);
    while (steps--) {
        if (steps < leaking && steps % period == 0)
            create(sim, bytes);
        use_once(sim, bytes);
    }
}

static void starts_very_late(struct simulation *sim, uint64_t bytes) {
    long steps = plan_steps(sim, 20000, 100000);
    for (long leaking = steps / draw_count(sim, 30, 200); steps--; use_once(sim, bytes))
        if (steps < leaking)
            create(sim, bytes);
}

static void then_idle(struct simulation *sim, uint64_t bytes) {
    steady(sim, bytes);
    idle(sim, draw_chance(sim, 0.5) ? 3600 : draw(sim, 1, 10));
}

static void then_epilogue(struct simulation *sim, uint64_t bytes) {
    steady(sim, bytes);
    for (long count = draw_count(sim, 1, 20); count--;)
        use_other_site(sim);
    compute(sim, step_seconds(sim));
    end_by_exit(sim);
}

static void thin(struct simulation *sim, uint64_t bytes) {
    spread_over(sim, draw_count(sim, 20, 300));
    for (long steps = plan_steps(sim, 40, 600); steps--; step(sim))
        create(sim, bytes);
}

static void under_noise(struct simulation *sim, uint64_t bytes) {
    long steps = plan_steps(sim, 3000, 20000);
    long mean = draw_count(sim, 2, 30);
    long period = steps / draw_count(sim, 4 * mean + 20, 500);
    for (long i = 0; i < steps; i++) {
        if (i % period == 0)
            create(sim, bytes);
        jostle(sim, bytes, i / period + 1, mean);
    }
}

static void after_warm_up(struct simulation *sim, uint64_t bytes) {
    long steps = plan_steps(sim, 500, 5000);
    long period = steps / draw_count(sim, 15, 200);
    for (long count = draw_count(sim, 10, 500); count--;)
        create(sim, bytes);
    for (long i = 0; i < steps; i++, step(sim))
        if (i % period == 0)
            create(sim, bytes);
}

static void after_a_full_cache(struct simulation *sim, uint64_t bytes) {
    long steps = plan_steps(sim, 2000, 20000);
    long capacity = steps / draw_count(sim, 10, 100);
    for (long leaking = steps / draw_count(sim, 3, 10); steps--; step(sim)) {
        create(sim, bytes);
        if (live(sim) > capacity && (steps > leaking || steps % 4))
            release_oldest(sim);
    }
}

static void ebbing_traffic(struct simulation *sim, uint64_t bytes) {
    long steps = plan_steps(sim, 200, 5000);
    for (long i = 0; i < steps; i++, step(sim)) {
        create(sim, bytes);
        if (draw_chance(sim, 4.0 / (double)steps))
            idle(sim, step_seconds(sim) * (double)i * draw(sim, 0.1, 3));
    }
}

static void accelerating(struct simulation *sim, uint64_t bytes) {
    long steps = plan_steps(sim, 10, 200);
    for (long i = 1; i <= steps; i++, step(sim))
        create_many(sim, i, bytes);
}

static void slow_first_step(struct simulation *sim, uint64_t bytes) {
    create_many(sim, draw_count(sim, 1, 3), bytes);
    compute(sim, draw(sim, 0.5, 10));
    steady(sim, bytes);
}

static void freed_at_shutdown(struct simulation *sim, uint64_t bytes) {
    bool cycles = draw_chance(sim, 0.3);
    for (long steps = plan_steps(sim, 30, 5000); steps--;) {
        create(sim, bytes);
        if (cycles)
            use_once(sim, bytes);
        else
            step(sim);
    }
    idle(sim, draw_chance(sim, 0.3) ? draw(sim, 1, 100) : 0);
    release_all(sim);
    end_by_exit(sim);
}

const struct shape leaking_shapes[] = {
    {"steady leak", steady, GROWING},
    {"objects without a size", sizeless, GROWING},
    {"leak of many sizes", many_sizes, GROWING},
    {"tight loop that ends the program", tight_loop, GROWING},
    {"short loop on a loaded machine", stalled_loop, GROWING},
    {"rare leak on an error path", error_path, GROWING},
    {"rare leak at a site of its own", rare_own_site, GROWING},
    {"bursts", bursts, GROWING},
    {"sawtooth whose floor rises", rising_saw, GROWING},
    {"one buffer, larger each time", enlarged, GROWING},
    {"vector that doubles", doubling_vector, GROWING},
    {"leak that starts late", starts_late, GROWING},
    {"leak in the last 3% or less", starts_very_late, GROWING},
    {"leak, then idle", then_idle, GROWING},
    {"leak, then an epilogue", then_epilogue, GROWING},
    {"leak spread over many stacks", thin, GROWING},
    {"leak under noise", under_noise, GROWING},
    {"warm-up, then a leak", after_warm_up, GROWING},
    {"full cache, then a leak", after_a_full_cache, GROWING},
    {"leak with idle spells", ebbing_traffic, GROWING},
    {"leak that speeds up", accelerating, GROWING},
    {"leak with a slow first step", slow_first_step, GROWING},
    {"leak freed at shutdown", freed_at_shutdown, FREED_AT_SHUTDOWN},
    {0},
};
