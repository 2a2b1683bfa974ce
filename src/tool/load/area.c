#include "tool/load/area.h"

#include <stdlib.h>

#define LARGEST_FIGURE (INT64_C(1) << 56) /* in bytes or nanoseconds: more is damage */

struct slot {
    uint64_t time_ns;
    size_t index;
};

static int earliest_first(const void *left, const void *right) {
    const struct slot *a = left;
    const struct slot *b = right;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

static bool is_used(uint64_t time_ns) {
    return time_ns && time_ns < LARGEST_FIGURE;
}

/* Lists the slots that are in use, in order of time, and returns how many there are. */
static size_t sort_slots(const struct area *area, struct slot slots[AREA_SAMPLES]) {
    size_t count = 0;
    for (size_t i = 0; i < AREA_SAMPLES; i++) {
        slots[count] = (struct slot){area->samples[i].time_ns, i};
        count += is_used(slots[count].time_ns);
    }
    qsort(slots, count, sizeof *slots, earliest_first);
    return count;
}

static bool has_driver_figure(const struct area *area, struct slot slot) {
    return area->samples[slot.index].bytes[GAUGE_DRIVER] != UNKNOWN_BYTES;
}

/* A free slot, or else that of the sample whose loss leaves the smallest gap. */
static size_t slot_to_fill(const struct area *area) {
    for (size_t i = 0; i < AREA_SAMPLES; i++)
        if (!is_used(area->samples[i].time_ns))
            return i;
    struct slot slots[AREA_SAMPLES];
    size_t count = sort_slots(area, slots);
    size_t best = 0;
    uint64_t smallest_loss = UINT64_MAX;
    for (size_t i = 1; i + AREA_RECENT_SAMPLES < count; i++) {
        uint64_t gap = slots[i + 1].time_ns - slots[i - 1].time_ns;
        uint64_t loss = has_driver_figure(area, slots[i]) ? 2 * gap : gap;
        if (loss < smallest_loss) {
            smallest_loss = loss;
            best = slots[i].index;
        }
    }
    return best;
}

void area_add_sample(struct area *area, const struct stored_sample *sample) {
    struct stored_sample *slot = &area->samples[slot_to_fill(area)];
    struct stored_sample unpublished = *sample;
    unpublished.time_ns = slot->time_ns = 0;
    atomic_thread_fence(memory_order_release);
    *slot = unpublished;
    atomic_thread_fence(memory_order_release);
    slot->time_ns = sample->time_ns;
}

uint64_t area_latest_ns(const struct area *area) {
    struct slot slots[AREA_SAMPLES];
    size_t count = sort_slots(area, slots);
    return count ? slots[count - 1].time_ns : 0;
}

unsigned area_report_count(const struct area *area) {
    return area->report_count < INT32_MAX ? area->report_count : 0;
}

static int64_t figure_or_unknown(int64_t figure) {
    return figure >= 0 && figure < LARGEST_FIGURE ? figure : UNKNOWN_BYTES;
}

static void append_sample(struct report *report, const struct stored_sample *stored) {
    struct footprint *footprint = &report->footprint;
    struct sample *sample = &footprint->samples[footprint->sample_count++];
    sample->time = (double)stored->time_ns / 1e9;
    sample->cpu_seconds = figure_or_unknown(stored->cpu_ns) < 0 ? -1 : (double)stored->cpu_ns / 1e9;
    sample->events = stored->events;
    for (int gauge = 0; gauge < GAUGE_COUNT; gauge++)
        sample->bytes[gauge] = figure_or_unknown(stored->bytes[gauge]);
}

static uint64_t figure_or_none(int64_t figure) {
    return figure_or_unknown(figure) < 0 ? 0 : (uint64_t)figure;
}

static void read_driver_figures(const struct area *area, struct peak_facts *facts) {
    facts->highest_bytes = figure_or_none(area->highest_bytes);
    facts->highest_time = (double)figure_or_none(area->highest_ns) / 1e9;
    for (int i = 0; i < OVERHEAD_COUNT; i++)
        facts->overheads_at_highest[i] = (int64_t)figure_or_none(area->overheads_at_highest[i]);
    facts->refused_bytes = figure_or_none(area->refused_bytes);
    facts->refused_device_bytes = figure_or_none(area->refused_device_bytes);
}

void area_read(const struct area *area, struct report *report) {
    struct footprint *footprint = &report->footprint;
    struct slot slots[AREA_SAMPLES];
    size_t count = sort_slots(area, slots);
    footprint->samples = report_alloc(report, count + 1, sizeof *footprint->samples);
    for (size_t i = 0; i < count; i++)
        append_sample(report, &area->samples[slots[i].index]);
    if (count && footprint->samples[count - 1].time > report->time)
        report->time = footprint->samples[count - 1].time;

    read_driver_figures(area, &report->peak_facts);
    report->pools_requested = area->pools_requested;
    if (area->has_limits) {
        footprint->container_limit_bytes = figure_or_unknown(area->limits.container_limit);
        footprint->container_used_bytes = figure_or_unknown(area->limits.container_used);
        footprint->host_total_bytes = figure_or_unknown(area->limits.host_total);
        footprint->host_available_bytes = figure_or_unknown(area->limits.host_available);
    }
    for (size_t i = 0; i < report->device_count; i++)
        if (area->measured_devices >> i & 1)
            report->devices[i].free_bytes = figure_or_unknown(area->device_free_bytes[i]);
}

struct stored_sample sample_of_ledger(const struct ledger_header *header, uint64_t time_ns) {
    struct stored_sample sample = {.time_ns = time_ns, .cpu_ns = -1, .events = header->events};
    for (int gauge = 0; gauge < GAUGE_COUNT; gauge++)
        sample.bytes[gauge] = UNKNOWN_BYTES;
    sample.bytes[GAUGE_TRACKED] = (int64_t)header->live_bytes;
    return sample;
}

struct stored_sample sample_at_exit(const struct ledger_header *header) {
    struct stored_sample sample = sample_of_ledger(header, header->exit_ns);
    if (header->exit_cpu_ns)
        sample.cpu_ns = (int64_t)header->exit_cpu_ns;
    return sample;
}

void samples_end_with(struct report *report, struct stored_sample sample) {
    struct footprint *footprint = &report->footprint;
    if (!is_used(sample.time_ns))
        return;
    double time = (double)sample.time_ns / 1e9;
    while (footprint->sample_count && footprint->samples[footprint->sample_count - 1].time >= time)
        footprint->sample_count--;
    append_sample(report, &sample);
    if (time > report->time)
        report->time = time;
}

void samples_end_at_death(struct report *report) {
    const struct sample *samples = report->footprint.samples;
    size_t count = report->footprint.sample_count, dead = count;
    while (dead && samples[dead - 1].bytes[GAUGE_RESIDENT] == UNKNOWN_BYTES)
        dead--;
    /* A program that outlives its first thread shows no memory either, but goes on allocating. */
    if (dead && dead < count && samples[dead].events == samples[count - 1].events) {
        report->footprint.sample_count = dead + 1;
        report->time = samples[dead].time;
    }
}
