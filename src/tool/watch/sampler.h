/* Samples what the recorder cannot see, into the ledger: densely at first, so that a short run has
 * evidence too, and then once a second. It also answers the recorder's `driver` request. */
#pragma once

#include "tool/watch/program.h"

#include <pthread.h>

struct sampler {
    struct program *program;
    clockid_t cpu_clock;
    bool has_cpu_clock;
    enum gauge ledger_gauge; /* the part of the resident size that holds the ledger */
    int64_t started;

    pthread_mutex_t lock; /* of the area's samples and limits; never held while measuring */
    _Atomic int64_t latest, latest_limits;

    /* A report asks the driver's thread for a fresh figure. */
    _Atomic bool driver_works;
    _Atomic uint32_t driver_asked, driver_answered;
    _Atomic int64_t driver_bytes;
};

/* `sampler` must start zeroed, and last until the process ends. */
void sampler_start(struct sampler *sampler, struct program *program);

/* A sample of this moment, for the end of a report. It waits for the driver's figure no longer than
 * `patience`. */
struct stored_sample sampler_take(struct sampler *sampler, int64_t patience);

/* As area_read. */
void sampler_read(struct sampler *sampler, struct report *report);

/* Keeps the figures of a sample that was taken as the driver refused memory. */
void sampler_note_refusal(struct sampler *sampler, const struct stored_sample *sample);
