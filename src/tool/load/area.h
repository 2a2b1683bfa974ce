/* The reporter's own part of the ledger: its samples, which outlast a kill of the whole container,
 * and what a later reporter needs to carry on. The program can write here too, so nothing that is
 * read back is trusted. */
#pragma once

#include "shared/ledger.h"
#include "tool/probe/host.h"

enum { AREA_SAMPLES = 600, AREA_RECENT_SAMPLES = 120 };

/* Figures are UNKNOWN_BYTES, or for `cpu_ns` negative, when they could not be taken. */
struct stored_sample {
    uint64_t time_ns; /* 0 in a free slot; stored last */
    int64_t cpu_ns;
    uint64_t events;
    int64_t bytes[GAUGE_COUNT];
};

/* Which file an output has settled on. */
struct output_memory {
    uint32_t variant;   /* 0 for the name that was asked for */
    uint8_t is_claimed; /* no other process was using that name */
    uint8_t has_complained;
    /* The file that was written last, and its successor: a reporter may die as it renames that. */
    struct file_stamp {
        uint64_t inode;
        int64_t modified_ns;
    } written, drafted;
};

struct area {
    uint32_t report_count;
    uint8_t has_checked_options, pools_requested;
    struct output_memory outputs[OUTPUT_COUNT];
    uint64_t has_limits;
    struct host_limits limits;
    uint64_t measured_devices; /* a bit for each of the header's devices */
    int64_t device_free_bytes[LEDGER_MAX_DEVICES];
    /* As in struct peak_facts. */
    int64_t highest_bytes, highest_ns, overheads_at_highest[OVERHEAD_COUNT];
    int64_t refused_bytes, refused_device_bytes;
    struct stored_sample samples[AREA_SAMPLES]; /* in no order */
};

_Static_assert(sizeof(struct area) <= LEDGER_REPORTER_AREA_BYTES, "the area must fit the ledger");

/* When the area is full this takes the place of an older sample, so that the newest stay as they
 * were taken and the rest cover the whole run evenly. For one thread at a time. */
void area_add_sample(struct area *area, const struct stored_sample *sample);

/* The time of the newest sample, or 0. */
uint64_t area_latest_ns(const struct area *area);

unsigned area_report_count(const struct area *area);

/* Gives a report what the area knows, and moves its time on to the last sample. */
void area_read(const struct area *area, struct report *report);

/* A sample with what the ledger itself knows, and all else unknown. */
struct stored_sample sample_of_ledger(const struct ledger_header *header, uint64_t time_ns);
struct stored_sample sample_at_exit(const struct ledger_header *header);

/* After area_read: makes this sample the report's last, and its time the report's, unless events
 * came later. */
void samples_end_with(struct report *report, struct stored_sample sample);

/* Ends the samples and the report's time where a killed program was first seen without memory. Its
 * driver may take seconds more to let go, which must not read as idle time. */
void samples_end_at_death(struct report *report);
