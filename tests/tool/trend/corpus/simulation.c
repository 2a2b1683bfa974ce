#include "simulation.h"

#include "shared/history.h"
#include "tool/load/reader.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_STACKS = 300, MAX_LIVE = 1 << 16, MAX_SAMPLES = 512, LEDGER_BYTES = 2 << 20 };

static const double CALL_SECONDS = 2e-6, DAY = 86400;

struct object {
    struct ledger_site *site;
    uint64_t bytes;
};

struct simulation {
    unsigned short random[3];
    double time, cpu;
    double step_seconds, load, idle_load;
    bool loop_uses_other_site;
    enum reason reason;

    struct ledger_header *ledger;
    struct ledger_site *other, *sites[MAX_STACKS];
    long stacks;
    struct object *objects; /* a ring of the live ones, oldest first */
    long oldest, live;

    struct sample samples[MAX_SAMPLES];
    size_t sample_count;
    double started, next_sample, least_period;
};

static void require(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "simulation: cannot %s\n", what);
        exit(2);
    }
}

double draw(struct simulation *sim, double low, double high) {
    return low + (high - low) * erand48(sim->random);
}

bool draw_chance(struct simulation *sim, double probability) {
    return draw(sim, 0, 1) < probability;
}

static double draw_magnitude(struct simulation *sim, double low, double high) {
    return exp(draw(sim, log(low), log(high)));
}

long draw_count(struct simulation *sim, long low, long high) {
    return lround(draw_magnitude(sim, (double)low, (double)high));
}

static void take_sample(struct simulation *sim, double time, double cpu) {
    if (sim->sample_count == MAX_SAMPLES) {
        for (size_t i = 0; i < MAX_SAMPLES / 2; i++)
            sim->samples[i] = sim->samples[2 * i];
        sim->sample_count = MAX_SAMPLES / 2;
        sim->least_period = 2 * (time - sim->started) / MAX_SAMPLES;
    }
    sim->samples[sim->sample_count++] = (struct sample){.time = time, .cpu_seconds = cpu};
    double period = fmin(fmax((time - sim->started) / 16, 0.005), 1);
    sim->next_sample = time + fmax(period, sim->least_period);
}

static void pass(struct simulation *sim, double seconds, double load) {
    while (sim->next_sample <= sim->time + seconds)
        take_sample(sim, sim->next_sample, sim->cpu + load * (sim->next_sample - sim->time));
    sim->time += seconds;
    sim->cpu += load * seconds;
}

void compute(struct simulation *sim, double seconds) {
    pass(sim, seconds, 1);
}

void idle(struct simulation *sim, double seconds) {
    pass(sim, seconds, sim->idle_load);
}

long plan_steps(struct simulation *sim, long low, long high) {
    long steps = draw_count(sim, low, high);
    sim->step_seconds = draw_magnitude(sim, 0.02, 20 * DAY) / (double)steps;
    return steps;
}

double step_seconds(const struct simulation *sim) {
    return sim->step_seconds;
}

void step(struct simulation *sim) {
    if (sim->loop_uses_other_site)
        use_other_site(sim);
    pass(sim, sim->step_seconds * draw(sim, 0.5, 1.5), sim->load);
}

static void *add_entry(struct simulation *sim, enum ledger_type type, size_t size) {
    require(sim->ledger->used + size <= LEDGER_BYTES, "grow the ledger");
    struct ledger_entry *entry = (void *)((char *)sim->ledger + sim->ledger->used);
    *entry = (struct ledger_entry){type, (uint32_t)size};
    sim->ledger->used += size;
    return entry;
}

static struct ledger_site *add_site(struct simulation *sim) {
    struct ledger_site *site = add_entry(sim, LEDGER_SITE, sizeof *site);
    site->key.gpu_api = API_OPENCL;
    return site;
}

static void catch_up(struct simulation *sim, struct ledger_site *site) {
    char *start = (char *)sim->ledger;
    if (!site->history) {
        char *history = add_entry(sim, LEDGER_HISTORY, sizeof(struct ledger_history));
        site->history = (ledger_ref)(history - start);
    }
    history_catch_up(site, (struct ledger_history *)(start + site->history));
}

static void record(struct simulation *sim, struct object object, bool creates) {
    struct ledger_site *site = object.site;
    compute(sim, CALL_SECONDS);
    if (history_is_due(site))
        catch_up(sim, site);
    if (creates && (!site->allocations++ || object.bytes < site->smallest_bytes))
        site->smallest_bytes = object.bytes;
    if (object.bytes > site->largest_bytes)
        site->largest_bytes = object.bytes;
    site->live_count = creates ? site->live_count + 1 : site->live_count - 1;
    site->live_bytes = creates ? site->live_bytes + object.bytes : site->live_bytes - object.bytes;
    history_note(site, (uint64_t)(sim->time * 1e9));
}

void use_other_site(struct simulation *sim) {
    record(sim, (struct object){sim->other, 4096}, true);
    record(sim, (struct object){sim->other, 4096}, false);
}

void create(struct simulation *sim, uint64_t bytes) {
    require(sim->live < MAX_LIVE, "keep so many objects");
    struct object object = {sim->sites[nrand48(sim->random) % sim->stacks], bytes};
    sim->objects[(sim->oldest + sim->live++) % MAX_LIVE] = object;
    record(sim, object, true);
}

void release_newest(struct simulation *sim) {
    record(sim, sim->objects[(sim->oldest + --sim->live) % MAX_LIVE], false);
}

void release_oldest(struct simulation *sim) {
    sim->live--;
    record(sim, sim->objects[sim->oldest++ % MAX_LIVE], false);
}

void release_all(struct simulation *sim) {
    while (sim->live)
        release_oldest(sim);
}

long live(const struct simulation *sim) {
    return sim->live;
}

void spread_over(struct simulation *sim, long stacks) {
    while (sim->stacks < stacks && sim->stacks < MAX_STACKS)
        sim->sites[sim->stacks++] = add_site(sim);
}

void end_by_exit(struct simulation *sim) {
    sim->reason = REASON_EXIT;
}

struct simulation *simulation_start(uint64_t seed) {
    static const enum reason REASONS_TO_END[] = {REASON_EXIT, REASON_SNAPSHOT, REASON_ABRUPT};
    static const double LOADS[] = {0.05, 0.3, 1, 4};
    static struct object objects[MAX_LIVE];
    struct simulation *sim = calloc(1, sizeof *sim);
    void *ledger =
        mmap(NULL, LEDGER_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(sim && ledger != MAP_FAILED, "get memory");
    seed = (seed * UINT64_C(0x9e3779b97f4a7c15)) >> 16;
    for (int i = 0; i < 3; i++)
        sim->random[i] = (unsigned short)(seed >> (16 * i));
    sim->objects = objects;
    sim->ledger = ledger;
    memcpy(sim->ledger->magic, LEDGER_MAGIC, sizeof sim->ledger->magic);
    sim->ledger->version = LEDGER_VERSION;
    sim->ledger->used = sizeof *sim->ledger;
    sim->other = add_site(sim);
    sim->other->key.kind = KIND_BUFFER;
    spread_over(sim, 1);

    sim->reason = REASONS_TO_END[nrand48(sim->random) % 3];
    sim->load = LOADS[nrand48(sim->random) % 4];
    sim->idle_load = draw_chance(sim, 0.5) ? draw(sim, 0, 0.002) : 0;
    sim->loop_uses_other_site = draw_chance(sim, 0.5);
    sim->started = sim->time = sim->cpu = draw_magnitude(sim, 0.001, 3);
    sim->next_sample = sim->started + 0.005;
    compute(sim, draw_magnitude(sim, 0.02, 1));
    return sim;
}

static struct report *read_ledger(const struct ledger_header *ledger) {
    int descriptor = memfd_create("ledger", MFD_CLOEXEC);
    require(write(descriptor, ledger, ledger->used) == (ssize_t)ledger->used, "write the ledger");
    const char *error = NULL;
    struct ledger_copy *copy = ledger_copy_take(descriptor, &error);
    require(copy, "read the ledger");
    struct report *report = ledger_read(copy, NULL, 0);
    ledger_copy_free(copy);
    close(descriptor);
    return report;
}

/* Reading has merged the sites under test, which have one kind and no stack. */
static void put_subject_first(struct report *report) {
    if (report->sites[0].kind == KIND_BUFFER) {
        struct site other = report->sites[0];
        report->sites[0] = report->sites[1];
        report->sites[1] = other;
    }
}

struct report *simulation_finish(struct simulation *sim) {
    if (sim->reason == REASON_EXIT)
        compute(sim, draw(sim, 0.001, 0.02));
    if (sim->reason != REASON_ABRUPT)
        take_sample(sim, sim->time, sim->cpu);

    struct report *report = read_ledger(sim->ledger);
    put_subject_first(report);
    report->reason = sim->reason;
    report->time = sim->time;
    report->footprint.samples = report_alloc(report, MAX_SAMPLES, sizeof(struct sample));
    report->footprint.sample_count = sim->sample_count;
    memcpy(report->footprint.samples, sim->samples, sizeof sim->samples);
    munmap(sim->ledger, LEDGER_BYTES);
    free(sim);
    return report;
}
