#include "tool/watch/sampler.h"

#include "tool/base/clock.h"
#include "tool/probe/host.h"
#include "tool/probe/nvml.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#define SHORTEST_PERIOD (4 * MILLISECOND)
#define SHORTEST_DRIVER_PERIOD (50 * MILLISECOND)
#define LONGEST_PERIOD SECOND
#define LIMITS_PERIOD (500 * MILLISECOND)

/* The period is this fraction of the run so far. */
enum { PERIOD_DIVISOR = 16 };

/* A query may hold a lock that the program's own calls need, so the early samples, which come more
 * often than once a second, rest this many times as long as they took. */
enum { DRIVER_REST_FACTOR = 100 };

static int64_t period(const struct sampler *sampler, int64_t shortest) {
    int64_t fraction = (now_ns() - sampler->started) / PERIOD_DIVISOR;
    return ns_min(ns_max(fraction, shortest), LONGEST_PERIOD);
}

static struct stored_sample measure(struct sampler *sampler) {
    struct program *program = sampler->program;
    struct stored_sample sample = sample_of_ledger(program->header, program_time(program));
    struct stored_sample without_process = sample;
    if (sampler->has_cpu_clock)
        sample.cpu_ns = clock_ns(sampler->cpu_clock);
    if (program->has_proc)
        host_measure_memory(program->first.pid, sample.bytes);

    /* The program never touches the reporter's area. */
    int64_t ledger_bytes = (int64_t)program->header->used - LEDGER_REPORTER_AREA_BYTES;
    int64_t *part = &sample.bytes[sampler->ledger_gauge];
    if (*part != UNKNOWN_BYTES && ledger_bytes > 0)
        *part = *part > ledger_bytes ? *part - ledger_bytes : 0;
    /* After an exec the pid is still there, but the figures are another program's. */
    return program_is_gone(program) ? without_process : sample;
}

static void update_limits(struct sampler *sampler) {
    if (sampler->latest_limits && now_ns() - sampler->latest_limits < LIMITS_PERIOD)
        return;
    struct host_limits limits = host_measure_limits();
    pthread_mutex_lock(&sampler->lock);
    sampler->program->area->limits = limits;
    sampler->program->area->has_limits = true;
    pthread_mutex_unlock(&sampler->lock);
    sampler->latest_limits = now_ns();
}

static void keep_if_highest(struct sampler *sampler, int64_t driver_bytes) {
    struct program *program = sampler->program;
    pthread_mutex_lock(&sampler->lock);
    if (!program->is_gone && driver_bytes > program->area->highest_bytes)
        program->area->highest_ns = (int64_t)program_time(program);
    /* Of two that are equal, the recorder has had time to account for the later. */
    if (!program->is_gone && driver_bytes >= program->area->highest_bytes) {
        program->area->highest_bytes = driver_bytes;
        ledger_overheads(program->header, program->area->overheads_at_highest);
    }
    pthread_mutex_unlock(&sampler->lock);
}

static void store(struct sampler *sampler, const struct stored_sample *sample) {
    if (sampler->program->is_gone)
        return;
    pthread_mutex_lock(&sampler->lock);
    area_add_sample(sampler->program->area, sample);
    pthread_mutex_unlock(&sampler->lock);
    sampler->latest = now_ns();
    update_limits(sampler);
}

static void measure_devices(struct sampler *sampler) {
    struct program *program = sampler->program;
    for (size_t i = 0; i < program->header->device_count && i < LEDGER_MAX_DEVICES; i++) {
        int64_t bytes = nvml_free_bytes(&program->header->devices[i]);
        if (program->is_gone)
            return;
        pthread_mutex_lock(&sampler->lock);
        program->area->device_free_bytes[i] = bytes;
        program->area->measured_devices |= UINT64_C(1) << i;
        pthread_mutex_unlock(&sampler->lock);
    }
}

/* Takes whole samples, so that the driver's figure and ours are of the same moment. */
static void *sample_with_driver(void *argument) {
    struct sampler *sampler = argument;
    struct program *program = sampler->program;
    sampler->driver_works = nvml_load();
    while (sampler->driver_works && !program->is_gone) {
        uint32_t asked = sampler->driver_asked;
        int64_t began = now_ns();
        measure_devices(sampler);
        int64_t bytes = nvml_process_bytes(program->header, program->first.pid, false);
        keep_if_highest(sampler, bytes);
        int64_t rest = ns_max((now_ns() - began) * DRIVER_REST_FACTOR, SHORTEST_DRIVER_PERIOD);
        struct stored_sample sample = measure(sampler);
        sample.bytes[GAUGE_DRIVER] = bytes;
        store(sampler, &sample);
        sampler->driver_bytes = bytes;
        word_store_and_wake(&sampler->driver_answered, asked);
        word_wait(&sampler->driver_asked, asked, period(sampler, rest));
    }
    return NULL;
}

/* Fills in whenever the driver's thread is absent, less frequent or stuck. */
static void *sample_host(void *argument) {
    struct sampler *sampler = argument;
    bool has_driver_thread = false;
    while (!sampler->program->is_gone) {
        if (!has_driver_thread && nvml_is_wanted(sampler->program->header))
            has_driver_thread = thread_start(sample_with_driver, sampler);
        int64_t wait = period(sampler, SHORTEST_PERIOD);
        int64_t due = sampler->latest + wait + (sampler->driver_works ? wait / 2 : 0);
        if (now_ns() >= due) {
            struct stored_sample sample = measure(sampler);
            store(sampler, &sample);
        }
        sleep_ns(due - now_ns());
    }
    return NULL;
}

static void *answer_driver_requests(void *argument) {
    struct sampler *sampler = argument;
    struct program *program = sampler->program;
    struct ledger_request *request = &program->control->driver;
    while (!program->is_gone) {
        uint32_t asked = request->asked;
        if (asked != request->answered) {
            /* The recorder asks only around calls that make or need a context. */
            int64_t bytes = nvml_process_bytes(program->header, program->first.pid, true);
            program->control->driver_bytes = bytes == UNKNOWN_BYTES ? UINT64_MAX : (uint64_t)bytes;
            keep_if_highest(sampler, bytes);
            word_store_and_wake(&request->answered, asked);
        }
        word_wait(&request->asked, asked, 60 * SECOND);
    }
    return NULL;
}

void sampler_start(struct sampler *sampler, struct program *program) {
    struct statfs file_system;
    bool is_in_memory =
        fstatfs(program->ledger, &file_system) == 0 && file_system.f_type == TMPFS_MAGIC;
    sampler->program = program;
    sampler->ledger_gauge = is_in_memory ? GAUGE_SHARED : GAUGE_LIBRARIES;
    sampler->has_cpu_clock =
        program->first.pid > 0 && clock_getcpuclockid(program->first.pid, &sampler->cpu_clock) == 0;
    sampler->started = now_ns();
    pthread_mutex_init(&sampler->lock, NULL);
    thread_start(answer_driver_requests, sampler);
    thread_start(sample_host, sampler);
}

static int64_t fresh_driver_bytes(struct sampler *sampler, int64_t patience) {
    int64_t deadline = now_ns() + patience;
    word_raise_and_wake(&sampler->driver_asked);
    for (;;) {
        uint32_t answered = sampler->driver_answered;
        if (answered == sampler->driver_asked)
            return sampler->driver_bytes;
        if (now_ns() >= deadline)
            return UNKNOWN_BYTES;
        word_wait(&sampler->driver_answered, answered, deadline - now_ns());
    }
}

struct stored_sample sampler_take(struct sampler *sampler, int64_t patience) {
    bool can_ask = sampler->driver_works && !sampler->program->is_gone;
    int64_t driver_bytes = can_ask ? fresh_driver_bytes(sampler, patience) : UNKNOWN_BYTES;
    if (!sampler->program->is_gone || !sampler->latest_limits)
        update_limits(sampler);
    struct stored_sample sample = measure(sampler);
    sample.bytes[GAUGE_DRIVER] = driver_bytes;
    return sample;
}

void sampler_note_refusal(struct sampler *sampler, const struct stored_sample *sample) {
    const struct ledger_header *header = sampler->program->header;
    struct area *area = sampler->program->area;
    int64_t least_free = INT64_MAX;
    pthread_mutex_lock(&sampler->lock);
    area->refused_bytes = sample->bytes[GAUGE_DRIVER];
    area->refused_device_bytes = 0;
    for (size_t i = 0; i < header->device_count && i < LEDGER_MAX_DEVICES; i++) {
        int64_t free_bytes = area->device_free_bytes[i];
        if (area->measured_devices >> i & 1 && free_bytes >= 0 && free_bytes < least_free) {
            least_free = free_bytes;
            area->refused_device_bytes =
                (int64_t)(header->devices[i].total_bytes - (uint64_t)free_bytes);
        }
    }
    pthread_mutex_unlock(&sampler->lock);
}

void sampler_read(struct sampler *sampler, struct report *report) {
    pthread_mutex_lock(&sampler->lock);
    area_read(sampler->program->area, report);
    pthread_mutex_unlock(&sampler->lock);
}
